#include "rewriter/emulator/floating_point.hpp"

#include <algorithm>
#include <array>
#include <cfenv>

namespace ffmafix::emulator {

RoundingScope::RoundingScope(const isa::Instruction& instruction) {
  for (const isa::Modifier modifier : instruction.modifiers) {
    const int mode = modifier == "RM" || modifier == "FLOOR"   ? FE_DOWNWARD
                     : modifier == "RP" || modifier == "CEIL"  ? FE_UPWARD
                     : modifier == "RZ" || modifier == "TRUNC" ? FE_TOWARDZERO
                                                               : FE_TONEAREST;
    if (mode != FE_TONEAREST) changed_ = std::fesetround(mode) == 0;
  }
}

RoundingScope::~RoundingScope() {
  if (changed_) std::fesetround(FE_TONEAREST);
}

Comparison::Comparison(const isa::Instruction& instruction) {
  static constexpr std::array<isa::Modifier, 16> kByOutcomes = {
      "F",   "LT",  "EQ",  "LE",  "GT",  "NE",  "GE",  "NUM",
      "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU", "T"};
  for (const isa::Modifier modifier : instruction.modifiers) {
    const auto* name = std::ranges::find(kByOutcomes, modifier);
    if (name != kByOutcomes.end()) accepted_ = name - kByOutcomes.begin();
  }
}

double HalfFormat::decode(std::uint16_t bits) const {
  const int one = 1 << fraction_bits, fraction = bits % one, field = (bits & 0x7fff) / one;
  double magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  if (field <= 2 * largest_exponent) {
    magnitude = std::ldexp(field == 0 ? fraction : one + fraction,
                           std::max(field, 1) - largest_exponent - fraction_bits);
  }
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

std::uint16_t HalfFormat::encode(double value) const {
  if (std::isnan(value)) return 0x7fff;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const int infinity = (2 * largest_exponent + 1) << fraction_bits;
  if (std::isinf(value)) return sign | infinity;
  // Just below the next power of two, a huge value rounds to infinity unless rounding is inward.
  const double limit = std::nextafter(std::ldexp(2.0, largest_exponent), 0.0);
  value = std::clamp(value, -limit, limit);
  const int exponent =
      std::max(value == 0 ? 1 - largest_exponent : std::ilogb(value), 1 - largest_exponent);
  const int steps = int(std::abs(std::nearbyint(std::ldexp(value, fraction_bits - exponent))));
  return sign | (((exponent + largest_exponent - 1) << fraction_bits) + steps);
}

}  // namespace ffmafix::emulator
