#include "rewriter/rules/ffma/split.hpp"

#include <cmath>

namespace ffmafix::rules {

Value split(Fragment& f, const Fma& fma) {
  isa::FloatMode unsaturated = fma.mode;
  unsaturated.saturate = false;
  return f.add(f.mul(fma.a, fma.b, unsaturated), fma.c, fma.mode);
}

bool split_is_exact(const Fma& fma) {
  const auto& [a, b, c, mode] = fma;
  if (b.relocated || c.relocated || mode.zero_wins) return false;
  // Adding -0 changes nothing, or +0 when rounding down; multiplying by 1 does not round.
  const bool adds_nothing =
      c.plain() == zero() && c.source.negate != (mode.rounding == isa::Rounding::down);
  // The other zero changes only a product that has underflowed.
  const bool cannot_underflow = b.is_known() && std::abs(b.source.value()) >= 1;
  return adds_nothing || (c.plain() == zero() && cannot_underflow) || a.plain() == zero() ||
         b.plain() == zero() || b.magnitude() == immediate(1.0F);
}

}  // namespace ffmafix::rules
