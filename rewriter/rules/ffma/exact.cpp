#include "rewriter/rules/ffma/exact.hpp"

#include <cmath>

namespace ffmafix::rules {
namespace {

using isa::Combine;
using isa::Compare;
using isa::Rounding;

constexpr std::uint32_t kHighHalf = 0xfffff000;
/// From here up no partial product underflows; with flushing, no result is subnormal either.
constexpr float kSmallestProduct = 0x1p-100F, kSmallestFlushedProduct = 0x1p-76F;
/// Below this no step has overflowed, and no operand was infinite or NaN.
constexpr float kLargestSum = 0x1p126F;

/// The host may flush subnormals, so the low half must not be one.
bool is_foldable(const Value& factor) {
  return factor.is_known() && std::isfinite(factor.source.value()) &&
         std::abs(factor.source.value()) >= kSmallestProduct;
}

/// The rounded product less the exact one (Dekker). Negated so, it is never -0.
Value product_excess(Fragment& f, Value a, Value b, Value product) {
  const auto [ah, al] = halves(f, a);
  const auto [bh, bl] = halves(f, b);
  Value excess = product;
  for (const auto& [x, y] : {std::pair(ah, bh), {ah, bl}, {al, bh}, {al, bl}}) {
    if (x != zero() && y != zero()) excess = f.sub(excess, f.mul(x, y));
  }
  return excess;
}

/// The rounded sum less the exact one (Knuth), likewise.
Value sum_excess(Fragment& f, Value a, Value b, Value sum) {
  const Value b_part = f.sub(sum, a);
  const Value a_excess = f.sub(f.sub(sum, b_part), a);
  return f.add(a_excess, f.sub(b_part, b));
}

Value add_rounding_to_odd(Fragment& f, Value a, Value b) {
  const Value down = f.add(a, b, {.rounding = Rounding::down});
  const Value up = f.add(a, b, {.rounding = Rounding::up});
  return f.select(f.has_any_bit(down, 1), down, up);
}

/// A zero factor makes every error zero, so it is in range, except under .FMZ.
Predicate is_out_of_range(Fragment& f, const Fma& fma, Value product, Value sum, Predicate guard) {
  Predicate matters = guard;
  for (const Value& factor : {fma.a, fma.b}) {
    if (!fma.mode.zero_wins && !is_foldable(factor))
      matters = f.compare(Compare::not_equal_or_nan, factor, zero(), Combine::both, matters);
  }
  const float smallest = fma.mode.flushes() ? kSmallestFlushedProduct : kSmallestProduct;
  const Predicate too_small =
      f.compare(Compare::less, product.magnitude(), immediate(smallest), Combine::both, matters);
  if (guard.condition != isa::Condition()) sum = f.select(guard, sum, zero());
  return f.compare(Compare::at_least_or_nan, sum.magnitude(), immediate(kLargestSum),
                   Combine::either, too_small);
}

/// The hardware rounds to 24 bits first and flushes afterwards, so a small result is rounded at
/// twice its size.
Value to_float(Fragment& f, Pair wide, isa::FloatMode mode) {
  const Value rounded = f.narrow(wide, mode.rounding);
  if (!mode.flushes()) return rounded;
  const Value doubled = f.narrow(f.add(wide, wide, Rounding::nearest), mode.rounding);
  const Value flushed = f.mul(doubled, immediate(0.5F), {.flush = true});
  const Predicate is_small =
      f.compare(Compare::less, rounded.magnitude(), immediate(kSmallestProduct));
  return f.select(is_small, flushed, rounded);
}

}  // namespace

Halves halves(Fragment& f, Value value) {
  if (is_foldable(value)) {
    const Value high = immediate(value.source.bits & kHighHalf);
    const float low = value.source.value() - high.source.value();
    return {high, low == 0 ? zero() : immediate(low)};
  }
  const Value whole = f.in_register(value).plain();
  const Value high = f.bitwise_and(whole, kHighHalf);
  return {high.modified_like(value), f.sub(whole, high).modified_like(value)};
}

/// The product is exact in FP64. The sum is rounded to odd, or in the result's own direction.
Value fused_in_double(Fragment& f, const Fma& fma) {
  const isa::FloatMode mode = fma.mode;
  Value a = f.copy_float(fma.a, mode.flushes()), b = f.copy_float(fma.b, mode.flushes());
  if (mode.zero_wins) {
    const Predicate a_counts = f.compare(Compare::not_equal_or_nan, a, zero());
    const Predicate both = f.compare(Compare::not_equal_or_nan, b, zero(), Combine::both, a_counts);
    a = f.select(both, a, zero());
    b = f.select(both, b, zero());
  }
  const Pair wide_a = f.widen(a);
  const Pair product = f.mul(wide_a, f.widen(b));
  // The addend is widened anew for each sum, which saves a pair of registers.
  const auto sum = [&](Rounding rounding) {
    return f.add(product, f.widen(f.copy_float(fma.c, mode.flushes())), rounding);
  };
  if (mode.rounding != Rounding::nearest) return to_float(f, sum(mode.rounding), mode);
  const Value from_up = to_float(f, sum(Rounding::up), mode);
  const Pair down = sum(Rounding::down);
  const Value from_down = to_float(f, down, mode);
  return f.select(f.has_any_bit(down.low(), 1), from_down, from_up);
}

/// The two errors are added with rounding to odd, which makes the final addition the only rounding.
Value fused(Fragment& f, Fma fma, Predicate guard) {
  if (fma.b.relocated) fma.b = f.copy_float(fma.b);
  if (fma.c.relocated) fma.c = f.copy_float(fma.c);
  // Rounding down is computed as the negation of rounding up, which gets the zeros' signs right.
  const bool mirrored = fma.mode.rounding == Rounding::down;
  const Value a = mirrored ? -fma.a : fma.a, addend = mirrored ? -fma.c : fma.c;

  const Value product = f.mul(a, fma.b, {.flush = fma.mode.flushes()});
  const Value from_product = product_excess(f, a, fma.b, product);
  const Value c = fma.mode.flushes() ? f.copy_float(addend, true) : addend;
  const Value sum = f.add(product, c);
  const Value from_sum = sum_excess(f, product, c, sum);
  const Value excess = mirrored || fma.mode.rounding == Rounding::up
                           ? f.add(from_sum, from_product, {.rounding = Rounding::down})
                           : add_rounding_to_odd(f, from_sum, from_product);
  f.slow_path(is_out_of_range(f, fma, product, sum, guard), {sum, excess}, [&] {
    const Value result = fused_in_double(f, fma);
    return std::vector{mirrored ? -result : result, zero()};
  });
  // This also saturates, and makes a NaN canonical.
  const isa::FloatMode last{.rounding = fma.mode.rounding, .saturate = fma.mode.saturate};
  return mirrored ? f.add(-sum, excess, last) : f.sub(sum, excess, last);
}

/// The FMUL has the result, unless a factor is zero too: only then does the addend's sign count.
/// Otherwise the zero that changes nothing is added in its place.
Value fused_with_zero(Fragment& f, const Fma& fma) {
  const Value product = f.mul(fma.a, fma.b, {.rounding = fma.mode.rounding});
  const Predicate a_counts = f.compare(Compare::not_equal_or_nan, fma.a, zero());
  const Predicate both =
      f.compare(Compare::not_equal_or_nan, fma.b, zero(), Combine::both, a_counts);
  const Value addend =
      f.select(fma.mode.rounding == Rounding::down ? both : !both, zero(), immediate(-0.0F));
  return f.add(product, addend, fma.mode);
}

}  // namespace ffmafix::rules
