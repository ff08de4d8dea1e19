#pragma once

#include <array>

#include "tests/gpu/harness/driver.hpp"
#include "tests/gpu/math_functions.hpp"

namespace ffmafix::test {

/// Stock, then each of `kModes`.
inline constexpr std::size_t kVersions = 5;

/// How one version of a kernel did over all its inputs.
struct Accuracy {
  float worst_ulps = 0;
  std::array<float, 2> worst_at{};  ///< x and y
  std::uint64_t differing = 0;      ///< results without stock's bits
  std::array<float, 2> differs_at{};
};

/// By kernel (alone, inlined), then by version.
using SweepResult = std::array<std::array<Accuracy, kVersions>, 2>;
inline constexpr const char* kPlacements[] = {"alone", "inlined"};

class MathSweep {
 public:
  /// `flushes` says that the subjects were built to flush subnormals.
  MathSweep(ByteView judges, std::span<const Bytes> versions, bool flushes);

  /// Takes one in `stride` of 2^32 inputs.
  SweepResult measure(const MathFunction& function, unsigned stride);

 private:
  void measure_chunk(const std::string& kernel, unsigned count, gpu::Address references,
                     std::array<Accuracy, kVersions>& accuracies);

  gpu::Module judges_;
  std::vector<gpu::Module> versions_;
  bool flushes_;
  gpu::Buffer arguments_, references_, outputs_, tallies_;
};

}  // namespace ffmafix::test
