#include "rewriter/check/carried.hpp"

#include "rewriter/isa/print.hpp"

namespace ffmafix::check {

using isa::RegisterSet;

Failure live_value_differs(const Block& block, const RegisterSet& registers) {
  return fail_at(offset_of(block.end - 1),
                 "after this instruction the rewrite has another value in " +
                     isa::print(registers) + ", which is live");
}

Carried::Carried(const Versions& versions, const History& history, const Terms& terms)
    : versions_(versions), history_(history), terms_(terms), states_(versions.graph.blocks.size()) {
  for (Index block = 0; block < states_.size(); ++block) {
    // A routine is held to its own start, and its callers to what it reads.
    const bool is_start = starts_routine(versions.graph.blocks[block]);
    for (Slot slot = 0; slot < kSlotCount; ++slot)
      states_[block].entry.set(slot, is_start ? history[block].entry[slot] : kNoValue);
  }
}

Machine Carried::enter(Index block) {
  Machine& entry = states_[block].entry;
  for (Slot slot = 0; slot < kSlotCount; ++slot) {
    if (entry[slot] == kNoValue) entry.set(slot, history_[block].entry[slot]);
  }
  return entry;
}

Status Carried::leave(Index block, const Trace& trace, const Machine& machine,
                      std::vector<Index>& stale) {
  State& state = states_[block];
  state = {state.entry, machine, true};
  RegisterSet killed;
  bool is_forked = false;
  for (const Step& step : trace) {
    if (step.role >= Step::Role::fork) {
      is_forked = step.role != Step::Role::join;
      continue;
    }
    const Instruction& now = versions_.rewritten[step.at];
    const RegisterSet kills =
        isa::is_unguarded(now.word) && !is_forked ? now.effects.kills() : RegisterSet{};
    state.read |= (now.effects.reads | (now.effects.writes - kills)) - killed;
    state.written |= now.effects.writes;
    killed |= kills;
  }
  for (changed_ = {block}; !changed_.empty();) {
    const Index next = changed_.back();
    changed_.pop_back();
    if (states_[next].is_walked) FFMAFIX_CHECK(hand_on(next));
  }
  stale = std::exchange(stale_, {});
  return {};
}

RegisterSet Carried::differing(Index block, const RegisterSet& registers, Input condition) const {
  RegisterSet wrong;
  for_each_slot(registers, [&](Slot slot) {
    if (!terms_.serves_for(condition, states_[block].exit[slot], history_[block].exit[slot]))
      wrong |= register_in(slot);
  });
  return wrong;
}

Status Carried::require(Index block, const RegisterSet& registers, Input condition) const {
  const RegisterSet wrong = differing(block, registers, condition);
  return wrong.empty() ? Status{} : live_value_differs(versions_.graph.blocks[block], wrong);
}

Status Carried::hand_on(Index index) {
  const Block& block = versions_.graph.blocks[index];
  const RegisterSet all = RegisterSet::everything();
  FFMAFIX_CHECK(
      require(index, block.live_outside | RegisterSet::of(isa::Reg::stack_pointer), kAlways));
  if (!block.return_sites.empty()) {
    const RegisterSet spoiled = differing(index, all, kAlways);
    for (const Index site : block.return_sites)
      for_each_slot(spoiled, [&](Slot slot) { meet(site, slot, slot); });
  }
  if (block.calls) return hand_on_through_call(index);
  for (const Index next : block.successors)
    follow_edge(index, next, history_.condition(index, next), all);
  return {};
}

Status Carried::hand_on_through_call(Index index) {
  const Block& block = versions_.graph.blocks[index];
  const Instruction& last = versions_.original[block.end - 1];
  const RegisterSet all = RegisterSet::everything();
  const Input guard = history_[index].exit.guard(last);
  const CallEffects call = history_.call_of(index);
  FFMAFIX_CHECK(require(index, call.reads, guard));
  if (!block.falls_through) return {};
  follow_edge(index, index + 1, guard, all - call.writes);
  const RegisterSet lost = differing(index, call.writes & call.survivors, guard);
  for_each_slot(call.writes, [&](Slot slot) {
    meet(index + 1, slot, lost.contains_place(slot) ? slot : history_[index + 1].entry[slot]);
  });
  if (!isa::is_unconditional(last.word))
    follow_edge(index, index + 1, is_decided_by_guard(last.word) ? !guard : kAlways, all);
  return {};
}

void Carried::follow_edge(Index block, Index next, Input condition, const RegisterSet& registers) {
  const Machine &rewritten = states_[block].exit, &original = history_[block].exit,
                &wanted = history_[next].entry;
  for_each_slot(registers, [&](Slot slot) {
    if (terms_.serves_for(condition, rewritten[slot], original[slot]))
      return meet(next, slot, wanted[slot]);
    const Value value = terms_.meant(condition, rewritten[slot]);
    // A value that a loop starts with is, when it comes round unchanged, that of the round before.
    const bool is_held = terms_.is_original(value) && value >= kSlotCount && value != wanted[slot];
    meet(next, slot, is_held ? value : slot);
  });
}

void Carried::meet(Index block, Slot slot, Value value) {
  State& state = states_[block];
  const Value known = state.entry[slot];
  if (known == value || known == slot) return;
  state.entry.set(slot, known == kNoValue ? value : slot);
  if (!state.is_walked) return;
  if (state.read.contains_place(slot)) {
    state.is_walked = false;
    stale_.push_back(block);
  } else if (!state.written.contains_place(slot)) {
    state.exit.set(slot, slot);
    if (changed_.empty() || changed_.back() != block) changed_.push_back(block);
  }
}

}  // namespace ffmafix::check
