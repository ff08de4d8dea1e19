#include "rewriter/check/semantics/operand_sources.hpp"

#include <algorithm>

namespace ffmafix::check {
namespace {

bool is_zero_literal(const Site& site, const Input& input) {
  const Term& term = site.term(input.value);
  return term.op == Op::immediate && term.bits == 0;
}

bool follows_from_literals(const Site& site, Value value, unsigned depth) {
  const Term& term = site.terms[unsigned_source(site, value)];
  if (term.op != Op::ffma || depth == 0) return term.op == Op::immediate;
  return std::ranges::all_of(term.inputs, [&](const Input& input) {
    return follows_from_literals(site, input.value, depth - 1);
  });
}

}  // namespace

Value unsigned_source(const Site& site, Value value) {
  const auto is_minus_zero = [&](const Input& input) {
    return input.negated && is_zero_literal(site, input);
  };
  for (;;) {
    value = site.source(value);
    const auto& [op, bits, inputs] = site.terms[value];
    const bool only_adds = op == Op::fadd && kFlushes.set(bits, 0) == 0;
    if (op == Op::multiply_add && is_zero_literal(site, inputs[0]) && !inputs[2].negated) {
      value = inputs[2].value;
    } else if (only_adds && (is_minus_zero(inputs[0]) || is_minus_zero(inputs[1]))) {
      value = inputs[is_minus_zero(inputs[1]) ? 0 : 1].value;
    } else {
      return value;
    }
  }
}

Value variable_for(const Site& site, Value value) {
  constexpr unsigned kMostFoldedSteps = 6;
  return follows_from_literals(site, value, kMostFoldedSteps) ? kNoValue
                                                              : unsigned_source(site, value);
}

float entering(const Input& input, std::uint64_t bits) {
  const float value = input.absolute ? std::abs(as_float(bits)) : as_float(bits);
  return input.negated ? -value : value;
}

float Floats::with_exponent(int least, int most) {
  constexpr std::uint32_t kFractions = 1 << 23, kFew = 8;
  constexpr int kBias = 127;
  const std::uint32_t kind = below(8);
  const std::uint32_t fraction = kind == 0   ? below(kFew)
                                 : kind == 1 ? kFractions - 1 - below(kFew)
                                             : below(kFractions);
  const int at_edge = below(2) == 0 ? least + int(below(2)) : most - int(below(2));
  const int exponent = below(4) == 0 ? std::clamp(at_edge, least, most) : between(least, most);
  return with_any_sign(as_float(std::uint32_t(exponent + kBias) * kFractions + fraction));
}

}  // namespace ffmafix::check
