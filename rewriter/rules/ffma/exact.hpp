#pragma once

#include "rewriter/rules/ffma/fma.hpp"

/// FFMA's bits without FFMA. docs/accuracy.md has the argument.
namespace ffmafix::rules {

/// A float as the sum of two with 12 significant bits each, whose products are exact.
struct Halves {
  Value high, low;
};
/// An immediate is halved now, and then `low` is zero() if `high` has all its bits.
Halves halves(Fragment& f, Value value);

/// For any operands, through FP64. Slow, so it belongs in a slow path. It leaves saturation out,
/// and a NaN as it comes.
Value fused_in_double(Fragment& f, const Fma& fma);

/// For any operands. It takes the fragment's slow path, but not for lanes in which `guard` fails.
Value fused(Fragment& f, Fma fma, Predicate guard = {});

/// For an addend of zero that a split does not serve, and without flushing.
Value fused_with_zero(Fragment& f, const Fma& fma);

}  // namespace ffmafix::rules
