#include "tests/gpu/math_sweep.hpp"

#include <algorithm>

namespace ffmafix::test {
namespace {

// As in kernels/math_arguments.cuh and kernels/math_judges.cu.
constexpr unsigned kChunk = 1 << 24;
struct Tally {
  std::uint32_t worst_index;
  float worst_ulps;
  std::uint32_t differing, last_differing;
};

constexpr unsigned kThreads = 256;
constexpr unsigned kPitch = kChunk + kThreads;  // each version's output has a spare slot behind it

gpu::Shape covering(unsigned count) { return {(count + kThreads - 1) / kThreads, kThreads}; }

}  // namespace

MathSweep::MathSweep(ByteView judges, std::span<const Bytes> versions, bool flushes)
    : judges_(judges),
      versions_(versions.begin(), versions.end()),
      flushes_(flushes),
      arguments_(4 * kChunk * sizeof(float)),
      references_(kChunk * sizeof(double)),
      outputs_(kVersions * kPitch * sizeof(float)),
      tallies_(kVersions * sizeof(Tally)) {}

SweepResult MathSweep::measure(const MathFunction& function, unsigned stride) {
  SweepResult result{};
  const std::uint64_t total = (1ULL << 32) / stride;
  for (std::uint64_t first = 0; first < total; first += kChunk) {
    const unsigned count = std::min<std::uint64_t>(kChunk, total - first);
    judges_.launch("draw_arguments", covering(count), arguments_.address(), function.draw,
                   unsigned(first), stride);
    const auto references = function.reference.empty() ? gpu::Address{} : references_.address();
    if (!function.reference.empty()) {
      judges_.launch("reference_" + function.name, covering(count), arguments_.address(),
                     references, flushes_);
    }
    for (std::size_t p = 0; p < result.size(); ++p) {
      measure_chunk(kPlacements[p] + ("_" + function.name), count, references, result[p]);
    }
  }
  return result;
}

void MathSweep::measure_chunk(const std::string& kernel, unsigned count, gpu::Address references,
                              std::array<Accuracy, kVersions>& accuracies) {
  for (std::size_t v = 0; v < kVersions; ++v) {
    versions_[v].launch(kernel, covering(count), arguments_.address(),
                        outputs_.address(v * kPitch * sizeof(float)), 1.0F, -0.0F);
  }
  tallies_.fill(0);
  judges_.launch("tally", {1024, kThreads}, outputs_.address(), kPitch, references, count,
                 tallies_.address());
  const auto arguments_at = [&](unsigned index) {
    return std::array{arguments_.read<float>(index), arguments_.read<float>(index + kChunk)};
  };
  const std::vector<Tally> tallies = tallies_.read_all<Tally>();
  for (std::size_t v = 0; v < kVersions; ++v) {
    Accuracy& accuracy = accuracies[v];
    if (tallies[v].worst_ulps > accuracy.worst_ulps) {
      accuracy.worst_ulps = tallies[v].worst_ulps;
      accuracy.worst_at = arguments_at(tallies[v].worst_index);
    }
    if (tallies[v].differing > 0 && accuracy.differing == 0) {
      accuracy.differs_at = arguments_at(tallies[v].last_differing);
    }
    accuracy.differing += tallies[v].differing;
  }
}

}  // namespace ffmafix::test
