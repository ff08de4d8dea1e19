#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "rewriter/isa/instruction.hpp"

namespace ffmafix::emulator {

/// The one NaN that FP32 arithmetic produces.
inline constexpr float kCanonicalNan = std::bit_cast<float>(0x7fffffffU);

inline float flushed(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return (bits & 0x7f800000) == 0 ? std::bit_cast<float>(bits & 0x80000000) : value;
}

/// Clamped to [0, 1], with NaN and -0 as +0.
template <class Float>
Float saturated(Float value) {
  return value > 1 ? 1 : value > 0 ? value : 0;
}

/// Whether `a` is the minimum or the maximum. A number beats a NaN, and -0 is below +0.
inline bool is_extreme(double a, double b, bool minimum) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(a);
  return (a == b ? std::signbit(a) : a < b) == minimum;
}

/// Gives the host the rounding that an instruction's modifiers ask for, to the end of the scope.
class RoundingScope {
 public:
  explicit RoundingScope(const isa::Instruction& instruction);
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope();

 private:
  bool changed_ = false;
};

/// The outcomes of a comparison that its modifier (LT, GEU, NAN, …) accepts.
class Comparison {
 public:
  explicit Comparison(const isa::Instruction& instruction);

  template <class T>
  bool operator()(T a, T b) const {
    return (accepted_ >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1) != 0;
  }

 private:
  unsigned accepted_ = 0;  ///< bits for less, equal, greater and unordered
};

/// A floating-point format of 16 bits.
struct HalfFormat {
  int fraction_bits, largest_exponent;

  double decode(std::uint16_t bits) const;
  /// In the host's current rounding.
  std::uint16_t encode(double value) const;
};

inline constexpr HalfFormat kF16{10, 15}, kBf16{7, 127};

}  // namespace ffmafix::emulator
