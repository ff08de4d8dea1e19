#include "rewriter/passes/exact_sequence.hpp"

#include <cmath>

#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::passes {
namespace {

using namespace isa;

/// Keeps 12 of a float's 24 significant bits, so that products of halves are exact.
constexpr std::uint32_t kHighHalf = 0xfffff000;
/// From here up no partial product underflows; with flushing, no result is subnormal either.
constexpr float kSmallestProduct = 0x1p-100F, kSmallestFlushedProduct = 0x1p-76F;
/// Below this no step has overflowed, and no operand was infinite or NaN.
constexpr float kLargestSum = 0x1p126F;

constexpr Source kZero = Reg::zero;

Reg upper(Reg pair) { return Reg(number(pair) + 1); }

Word subtract(Reg dest, Source a, Source b) { return fadd(dest, a, -b); }

}  // namespace

Word copy_float(Reg dest, const Source& source, bool flush) {
  return fadd(dest, -kZero, source, {.flush = flush});
}

ExactSequence::ExactSequence(const Ffma& ffma, const Assignment& scratch, Pred predicate)
    : a_(ffma.a),
      b_(ffma.b),
      c_(ffma.c),
      mode_(ffma.mode),
      mirrored_(ffma.mode.rounding == Rounding::down),
      rounding_(mirrored_ ? Rounding::up : ffma.mode.rounding),
      pairs_{scratch[0], scratch[2], scratch[4]},
      sum_(scratch[4]),
      correction_(scratch[6]),
      predicate_(predicate) {
  if (mirrored_) {
    a_ = -a_;
    c_ = -c_;
  }
}

/// The host may flush subnormals, so the low half must not be one.
bool ExactSequence::is_foldable(const Source& factor) {
  return factor.is_immediate() && std::isfinite(factor.value()) &&
         std::abs(factor.value()) >= 0x1p-100F;
}

/// Dekker's product and Knuth's two-sum, interleaved, with both errors negated so that neither is
/// ever -0. Their sum is rounded to odd, which makes the final addition the only rounding.
void ExactSequence::write_fast(Sequence& code, Condition guard, ir::Label complete) const {
  const Reg product = pairs_[0], a_high = upper(pairs_[0]);
  const Reg b_spare = pairs_[1], part = upper(pairs_[1]), sum_error = upper(pairs_[2]);
  const Reg product_error = correction_;
  const Reg a_low = part, b_low_spare = product;
  const bool folded = b_.is_immediate();
  const Source b_high =
      folded ? Source::immediate(b_.bits & kHighHalf) : Source(b_spare).modified_like(b_);
  const Source b_low = folded ? Source::immediate(b_.value() - b_high.value())
                              : Source(b_low_spare).modified_like(b_);
  const bool has_b_low = !folded || b_low.value() != 0;
  const auto like_a = [&](Reg half) { return Source(half).modified_like(a_); };
  const Source smallest =
      Source::immediate(mode_.flushes() ? kSmallestFlushedProduct : kSmallestProduct);

  // A zero factor makes every error zero, so it stays on this path, except under .FMZ.
  Condition too_small = guard;
  const auto only_if = [&](Compare compare, Source left, Source right) {
    code.add(fsetp(predicate_, compare, left, right, Combine::both, too_small));
    too_small = predicate_;
  };
  code.add(fmul(product, a_, b_, {.flush = mode_.flushes()}));
  code.add(bitwise_and(a_high, a_.reg(), kHighHalf));
  if (!folded) code.add(bitwise_and(b_spare, b_.reg(), kHighHalf));
  code.add(fadd(sum_, product, c_));
  if (!mode_.zero_wins) only_if(Compare::not_equal_or_nan, a_, kZero);
  code.add(fmul(product_error, like_a(a_high), b_high));
  code.add(subtract(sum_error, sum_, product));
  if (!mode_.zero_wins && !folded) only_if(Compare::not_equal_or_nan, b_, kZero);
  code.add(subtract(product_error, product, product_error));
  code.add(subtract(part, sum_, sum_error));
  only_if(Compare::less, Source(product).magnitude(), smallest);
  code.add(subtract(sum_error, sum_error, c_));
  code.add(subtract(part, part, product));
  code.add(guarded(fsetp(predicate_, Compare::at_least_or_nan, Source(sum_).magnitude(),
                         Source::immediate(kLargestSum), Combine::either, predicate_),
                   guard));
  if (!folded) code.add(subtract(b_low_spare, b_.plain(), b_spare));
  code.add(fadd(sum_error, part, sum_error));
  code.add(subtract(a_low, a_.plain(), a_high));
  if (has_b_low) code.add(fmul(a_high, like_a(a_high), b_low));
  code.add(fmul(b_spare, like_a(a_low), b_high));
  if (has_b_low) {
    code.add(subtract(product_error, product_error, a_high));
    code.add(fmul(a_low, like_a(a_low), b_low));
  }
  const bool takes_ballot = !isa::facts_of(code.arch()).votes_into_predicates;
  if (!takes_ballot) code.add(vote_any(predicate_, predicate_));
  code.add(subtract(product_error, product_error, b_spare));
  if (takes_ballot) code.add(ballot(product, predicate_));
  if (has_b_low) code.add(subtract(product_error, product_error, a_low));
  if (takes_ballot) code.add(test_bits(predicate_, product, ~0U));

  const Reg down = rounding_ == Rounding::up ? correction_ : a_high, up = b_spare;
  code.add(fadd(down, sum_error, product_error, {.rounding = Rounding::down}));
  if (rounding_ != Rounding::up)
    code.add(fadd(up, sum_error, product_error, {.rounding = Rounding::up}));
  code.add_with_target(guarded(branch(), predicate_), complete);
  if (rounding_ == Rounding::up) return;
  code.add(test_bits(predicate_, down, 1));
  code.add(select(correction_, down, up, predicate_));
}

/// The product is exact in FP64. The sum is rounded to odd, or in the result's own direction.
void ExactSequence::write_wide_sum(Sequence& code) const {
  const auto [x, y, z] = pairs_;
  code.add(copy_float(x, a_, mode_.flushes()));
  code.add(copy_float(y, b_, mode_.flushes()));
  code.add(copy_float(z, c_, false));
  if (mode_.zero_wins) {
    code.add(fsetp(predicate_, Compare::not_equal_or_nan, x, kZero));
    code.add(fsetp(predicate_, Compare::not_equal_or_nan, y, kZero, Combine::both, predicate_));
    code.add(select(x, x, Source::immediate(mirrored_ ? -0.0F : 0.0F), predicate_));
    code.add(select(y, y, kZero, predicate_));
  }
  for (const Reg pair : pairs_) code.add(widen(pair, pair));
  code.add(dmul(x, x, y));
  if (rounding_ != Rounding::nearest) {
    code.add(dadd(x, x, z, rounding_));
    return;
  }
  code.add(dadd(y, x, z, Rounding::down));
  code.add(dadd(x, x, z, Rounding::up));
  code.add(test_bits(predicate_, y, 1));
  code.add(select(x, y, x, predicate_));
  code.add(select(upper(x), upper(y), upper(x), predicate_));
}

/// The hardware rounds to 24 bits first and flushes afterwards, so a small result is rounded at
/// twice its size.
void ExactSequence::write_flush_of_result(Sequence& code) const {
  const Reg wide = pairs_[0], doubled = upper(pairs_[2]);
  code.add(dadd(wide, wide, wide, Rounding::nearest));
  code.add(narrow(doubled, wide, rounding_));
  code.add(fsetp(predicate_, Compare::less, Source(sum_).magnitude(),
                 Source::immediate(kSmallestProduct)));
  code.add(fmul(doubled, doubled, Source::immediate(0.5F), {.flush = true}));
  code.add(select(sum_, doubled, sum_, predicate_));
}

void ExactSequence::write_complete(Sequence& code) const {
  write_wide_sum(code);
  code.add(narrow(sum_, pairs_[0], rounding_));
  if (mode_.flushes()) write_flush_of_result(code);
  code.add(mov(correction_, kZero));
}

Word ExactSequence::result(Reg dest, bool saturate) const {
  const FloatMode mode{.rounding = mode_.rounding, .saturate = saturate};
  return mirrored_ ? fadd(dest, -Source(sum_), correction_, mode)
                   : fadd(dest, sum_, -Source(correction_), mode);
}

}  // namespace ffmafix::passes
