#include "rewriter/check/terms.hpp"

namespace ffmafix::check {

unsigned input_count(Op op) {
  switch (op) {
    case Op::unknown:
    case Op::immediate: return 0;
    case Op::is_nonzero:
    case Op::any_lane:
    case Op::widen:
    case Op::narrow:
    case Op::low:
    case Op::high: return 1;
    case Op::fmul:
    case Op::fadd:
    case Op::dmul:
    case Op::dadd:
    case Op::pair: return 2;
    default: return 3;
  }
}

void Terms::clear() {
  terms_.resize(kSlotCount);
  immediates_.clear();
  constants_.clear();
  for (std::uint32_t bits = 0; bits < kCommonImmediates; ++bits)
    add({.op = Op::immediate, .bits = bits});
}

Value Terms::add(const Term& term) {
  terms_.push_back(term);
  return Value(terms_.size() - 1);
}

Value Terms::immediate(std::uint32_t bits) {
  if (bits < kCommonImmediates) return kSlotCount + bits;
  const auto [entry, is_new] = immediates_.try_emplace(bits);
  if (is_new) entry->second = add({.op = Op::immediate, .bits = bits});
  return entry->second;
}

Value Terms::constant(std::uint64_t identity) {
  const auto [entry, is_new] = constants_.try_emplace(identity);
  if (is_new) entry->second = unknown();
  return entry->second;
}

Value Terms::select(Input condition, Value if_true, Value if_false) {
  if (terms_[condition.value].op == Op::immediate) {
    return (terms_[condition.value].bits != 0) != condition.negated ? if_true : if_false;
  }
  if_true = given(condition, if_true);
  if_false = given({condition.value, !condition.negated}, if_false);
  if (if_true == if_false) return if_true;
  return add({.op = Op::select, .inputs = {Input{if_true}, Input{if_false}, condition}});
}

Value Terms::given(Input condition, Value value) const {
  while (terms_[value].op == Op::select && terms_[value].inputs[2].value == condition.value) {
    const auto& inputs = terms_[value].inputs;
    value = inputs[inputs[2].negated == condition.negated ? 0 : 1].value;
  }
  return value;
}

}  // namespace ffmafix::check
