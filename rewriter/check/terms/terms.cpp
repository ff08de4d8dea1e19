#include "rewriter/check/terms/terms.hpp"

#include <algorithm>
#include <utility>

namespace ffmafix::check {

void Terms::clear() {
  constexpr std::size_t kFirstTableSize = 64;
  if (terms_.empty()) grow();
  size_ = kSlotCount;
  original_end_ = kNoValue;
  leaves_.assign(kFirstTableSize, 0);
  leaf_count_ = 0;
  indirect_constants_.clear();
  for (std::uint32_t bits = 0; bits < kCommonImmediates; ++bits)
    add({.op = Op::immediate, .bits = bits});
}

void Terms::grow() { terms_.resize(2 * std::max<std::size_t>(terms_.size(), kSlotCount)); }

bool Terms::are_alike(Value a, Value b) const {
  const Term &first = terms_[a], &second = terms_[b];
  return a == b ||
         (is_original(a) && is_original(b) && input_count(first.op) != 0 && first.op == second.op &&
          first.bits == second.bits && first.inputs == second.inputs);
}

Value Terms::leaf(Op op, std::uint32_t bits) {
  const auto place_of = [&](const Term& term) -> Value& {
    for (std::size_t i = term.bits * 0x9e3779b97f4a7c15 >> 32;; ++i) {
      Value& entry = leaves_[i & (leaves_.size() - 1)];
      if (entry == 0 || (terms_[entry].bits == term.bits && terms_[entry].op == term.op))
        return entry;
    }
  };
  Value& entry = place_of({op, bits});
  if (entry != 0) return entry;
  const Value value = entry = add({op, bits});
  if (++leaf_count_ > leaves_.size() / 2) {
    for (const Value known : std::exchange(leaves_, std::vector<Value>(4 * leaves_.size()))) {
      if (known != 0) place_of(terms_[known]) = known;
    }
  }
  return value;
}

Value Terms::indirect_constant(const std::array<std::uint32_t, 4>& identity) {
  const auto [entry, is_new] = indirect_constants_.try_emplace(identity);
  if (is_new) entry->second = add({Op::constant, kIndirect});
  return entry->second;
}

Value Terms::select(Input condition, Value if_true, Value if_false) {
  if (terms_[condition.value].op == Op::immediate) {
    return (terms_[condition.value].bits != 0) != condition.negated ? if_true : if_false;
  }
  if_true = given(condition, if_true);
  if_false = given(!condition, if_false);
  if (if_true == if_false) return if_true;
  return add({.op = Op::select, .inputs = {Input{if_true}, Input{if_false}, condition}});
}

}  // namespace ffmafix::check
