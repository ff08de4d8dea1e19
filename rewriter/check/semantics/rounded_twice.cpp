#include "rewriter/check/semantics/rounded_twice.hpp"

namespace ffmafix::check {

std::optional<Acceptance> is_split(const Site& site, Memo& /*memo*/) {
  const Terms& terms = site.terms;
  // What the rewrite really computes, though it may look like a value of the original too.
  const auto computed = [&](Value value) -> const Term& {
    value = terms.given(site.guard, value);
    if (terms[value].op == Op::stand_in)
      value = terms.given(site.guard, terms[value].inputs[1].value);
    return terms[value];
  };
  const Term &ffma = terms[site.wanted], &sum = computed(site.found);
  if (ffma.op != Op::ffma || sum.op != Op::fadd) return std::nullopt;
  const auto is_operand = [&](const Input& input, unsigned i) {
    const Input& operand = ffma.inputs[i];
    return input.negated == operand.negated && input.absolute == operand.absolute &&
           (input.value == operand.value || site.source(input.value) == site.source(operand.value));
  };
  const auto is_product = [&](const Input& input) {
    const Term& term = computed(input.value);
    return !input.negated && !input.absolute && term.op == Op::fmul &&
           term.bits == kSaturates.set(ffma.bits, 0) &&
           ((is_operand(term.inputs[0], 0) && is_operand(term.inputs[1], 1)) ||
            (is_operand(term.inputs[0], 1) && is_operand(term.inputs[1], 0)));
  };
  // FADD has no .FMZ, and flushes in its place.
  const isa::Word sum_bits =
      kFlushes.set(kZeroWins.set(ffma.bits, 0), kFlushes.get(ffma.bits) | kZeroWins.get(ffma.bits));
  const bool splits =
      sum.bits == sum_bits && ((is_product(sum.inputs[0]) && is_operand(sum.inputs[1], 2)) ||
                               (is_product(sum.inputs[1]) && is_operand(sum.inputs[0], 2)));
  return splits ? std::optional(Acceptance{}) : std::nullopt;
}

}  // namespace ffmafix::check
