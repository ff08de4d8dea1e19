#include "rewriter/rules/fragment/fragment.hpp"

#include <algorithm>
#include <utility>

#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::rules {

using isa::Reg;

Predicate Fragment::in_any_lane(Predicate predicate) {
  if (isa::facts_of(arch_).votes_into_predicates) {
    return emit_predicate(
        [](isa::Pred dest, isa::Condition vote) { return isa::vote_any(dest, vote); }, predicate);
  }
  const auto ballot = [](Reg dest, isa::Condition vote) { return isa::ballot(dest, vote); };
  return has_any_bit(emit(ballot, predicate), ~0U);
}

void Fragment::slow_path(Predicate unusual, std::initializer_list<Value> usual,
                         const std::function<std::vector<Value>()>& slow) {
  assert(!slow_);
  SlowPath path{in_any_lane(unusual).temporary, operations_.size()};
  const std::vector<Value> values = slow();
  assert(values.size() == usual.size());
  for (const Value& value : usual) {
    assert(value == Value(value.temporary));
    const Value& patch = values[path.patched.size()];
    assert(path.patched.empty() || !patch.is_temporary());
    patch == patch.plain() ? mov(patch) : copy_float(patch);
    path.patched.push_back(value.temporary);
  }
  path.end = operations_.size();
  slow_ = std::make_shared<const SlowPath>(std::move(path));
}

/// The code after a site is timed for a result of one of the simple units.
bool Fragment::can_be_result(const Value& value) const {
  if (!value.is_temporary() || value != Value(value.temporary)) return false;
  const auto index = std::size_t(value.temporary);
  const auto reads = [&](const Operation& later) { return later.reads(value.temporary); };
  return isa::is_simple(operations_[index].unit) && (!slow_ || index >= slow_->end) &&
         std::ranges::none_of(operations().subspan(index + 1), reads);
}

void Fragment::give(std::span<const std::pair<Reg, Value>> results) {
  assert(results_.empty());
  std::vector<std::pair<Reg, Value>> to_move;
  for (const auto& result : results) {
    const Reg dest = result.first;
    const Value value =
        result.second == result.second.plain() ? result.second : copy_float(result.second);
    const bool clashes = std::ranges::any_of(results, [&](const auto& other) {
      const Temporary temporary = other.second.temporary;
      return &other != &result && other.second.is_temporary() &&
             (temporary == value.temporary ||
              operations_[std::size_t(temporary)].inputs().contains(dest));
    });
    if (!clashes && can_be_result(value)) {
      results_.push_back({dest, value.temporary});
    } else {
      // Another result may overwrite an input before the moves.
      to_move.emplace_back(dest, value.is_temporary() || results.size() == 1 ? value : mov(value));
    }
  }
  for (const auto& [dest, value] : to_move) results_.push_back({dest, mov(value).temporary});
}

void Fragment::call(Reg dest, std::shared_ptr<const Fragment> routine,
                    std::initializer_list<Value> arguments) {
  assert(results_.empty() && !slow_ && routine->results_.size() == 1);
  for (const Value& argument : arguments) {
    assert(can_be_result(argument));
    results_.push_back({Reg(results_.size()), argument.temporary});
  }
  call_ = Call{dest, std::move(routine)};
}

isa::RegisterSet Fragment::inputs() const {
  isa::RegisterSet all;
  for (const Operation& operation : operations_) all |= operation.inputs();
  return all;
}

Fragment Fragment::inlined() const {
  const Fragment& routine = *call_->routine;
  const std::size_t shift = operations_.size();
  const auto shifted = [&](Temporary temporary) { return Temporary(unsigned(temporary) + shift); };
  Fragment whole(arch_);
  whole.operations_ = operations_;
  for (Operation operation : routine.operations_) {
    for (Operand& operand : operation.operands) {
      if (operand.is_temporary()) {
        operand.temporary = shifted(operand.temporary);
      } else {
        operand.temporary = results_.at(std::exchange(operand.place, 0)).operation;
        operation.word = with_register(operation.word, *operand.field, 0);
      }
    }
    whole.operations_.push_back(std::move(operation));
  }
  whole.results_ = {{call_->dest, shifted(routine.results_.front().operation)}};
  if (const SlowPath* slow = routine.slow()) {
    SlowPath path{shifted(slow->taken), slow->begin + shift, slow->end + shift};
    for (const Temporary patched : slow->patched) path.patched.push_back(shifted(patched));
    whole.slow_ = std::make_shared<const SlowPath>(std::move(path));
  }
  return whole;
}

Fragment Fragment::with_parameters(std::span<const Reg> registers) const {
  Fragment bound = *this;
  for (Operation& operation : bound.operations_) {
    for (Operand& operand : operation.operands) {
      if (operand.is_temporary()) continue;
      operand.place = number(registers[operand.place]);
      operation.word = with_register(operation.word, *operand.field, operand.place);
    }
  }
  return bound;
}

}  // namespace ffmafix::rules
