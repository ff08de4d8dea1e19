#include "rewriter/check/boundaries.hpp"

namespace ffmafix::check {
namespace {

using isa::RegisterSet;

/// What a block does to that which is unfinished at its start.
struct Passage {
  unsigned waits = 0;
  RegisterSet arrived, overwritten;
  Cycle cycles = 0;
  bool keeps_register_count = true;

  void apply(Boundary& state) const {
    state.flight.wait(waits);
    state.flight.forget(arrived, overwritten);
    state.busy = state.busy.cycles > cycles
                     ? BusyRegisters{state.busy.registers, state.busy.cycles - cycles}
                     : BusyRegisters{};
    if (!keeps_register_count) state.registers = ~0U;
  }
};

/// Takes no credit for the time of a slow path, nor for a wait on one side of its branch.
class BlockScanner {
 public:
  BlockScanner(const Versions& versions, Passage& passage)
      : versions_(versions), passage_(passage) {}

  /// Returns what the block itself leaves unfinished.
  const Boundary& scan(const Block& block, const Trace& trace) {
    Index passed = block.first;
    bool is_forked = false, is_taken = false;
    for (const Step& step : trace) {
      if (step.role >= Step::Role::fork) {
        is_forked = step.role != Step::Role::join;
        is_taken = step.role == Step::Role::fork;
        continue;
      }
      if (is_taken) continue;
      const Instruction& now = versions_.rewritten[step.at];
      if (!is_forked) wait(now);
      unseen_ = nullptr;
      if (step.role != Step::Role::inserted) {
        while (passed <= step.origin) learn_from(versions_.original[passed++]);
        if (ends_lowering(versions_.original, step) && isa::is_unguarded(now.word))
          note_ready(versions_.original[step.origin].effects);
        if (!is_quick(now.effects.unit) || now.finishes_late) issue(now);
      } else if (!is_forked) {
        learn_from(now);
      }
      passage_.cycles += cycles_of(now.word);
    }
    while (passed < block.end) learn_from(versions_.original[passed++]);
    note_busy_registers(trace);
    return left_;
  }

 private:
  void wait(const Instruction& now) {
    const auto mask = unsigned(isa::kWaitMask.get(now.word));
    if (mask == 0) return;
    passage_.waits |= mask;
    left_.flight.wait(mask);
    if (unseen_ != nullptr) left_.flight.issue(*unseen_);
  }

  /// Also from inserted code, since the check of its own block shows that to be right.
  void learn_from(const Instruction& instruction) {
    if (!shows_readiness(instruction)) return;
    passage_.arrived |= instruction.effects.reads;
    if (!instruction.effects.writes_partly) passage_.overwritten |= instruction.effects.writes;
    left_.flight.learn_from(instruction);
  }

  void note_ready(const isa::Effects& effects) {
    passage_.arrived |= effects.reads;
    passage_.overwritten |= effects.writes;
    left_.flight.forget(effects.reads, effects.writes);
  }

  void issue(const Instruction& now) {
    left_.flight.issue(now);
    if (cycles_of(now.word) < kScoreboardDelay) unseen_ = &now;
    if (now.effects.opcode != isa::Opcode::usetmaxreg) return;
    left_.registers = registers_after(now, left_.registers);
    if (isa::is_unguarded(now.word)) passage_.keeps_register_count = false;
  }

  void note_busy_registers(const Trace& trace) {
    Cycle since = 0;
    bool is_taken = false;
    for (auto step = trace.rbegin(); step != trace.rend() && since < kLongestReach; ++step) {
      if (step->role >= Step::Role::fork) is_taken = step->role == Step::Role::otherwise;
      if (step->role >= Step::Role::fork || is_taken) continue;
      const Instruction& now = versions_.rewritten[step->at];
      const isa::Effects& effects = now.effects;
      since += cycles_of(now.word);
      if (step->role != Step::Role::kept || is_quick(effects.unit) ||
          since >= reach_of(effects.unit, 0))
        continue;
      for_each_slot(effects.writes | (effects.reads & RegisterSet::all_general()), [&](Slot slot) {
        const Cycle left = reach_of(effects.unit, slot) - since;
        left_.busy.registers.insert_place(slot, left > 0);
        left_.busy.cycles = std::max(left_.busy.cycles, left);
      });
    }
  }

  const Versions& versions_;
  Passage& passage_;
  Boundary left_;
  const Instruction* unseen_ =
      nullptr;  // the last, if a wait comes too soon to see its scoreboards
};

}  // namespace

bool Boundary::merge(const Boundary& other) {
  const bool fewer = other.registers < registers, later = busy.merge(other.busy);
  registers = std::min(registers, other.registers);
  return flight.merge(other.flight) || later || fewer;
}

std::vector<Boundary> find_boundaries(const Versions& versions, const Alignment& alignment) {
  const std::vector<Block>& blocks = versions.graph.blocks;
  std::vector<Boundary> at_entry(blocks.size());
  std::vector<Passage> passages(blocks.size());
  std::vector<std::uint8_t> has_grown(blocks.size());
  const auto hand_on = [&](const Block& block, const Boundary& state) {
    for (const auto* edges : {&block.successors, &block.callees, &block.return_sites}) {
      for (const Index next : *edges) has_grown[next] |= at_entry[next].merge(state) ? 1 : 0;
    }
  };
  for (Index i = 0; i < blocks.size(); ++i) {
    const Trace& trace = alignment.walks[i].trace;
    if (trace.empty()) continue;
    if (i == 0 || (blocks[i].is_entry && blocks[i].callers.empty())) {
      at_entry[i].registers =
          std::min(at_entry[i].registers, versions.rewritten.declared.registers);
      has_grown[i] = 1;
    }
    hand_on(blocks[i], BlockScanner(versions, passages[i]).scan(blocks[i], trace));
  }
  Boundary state;
  for (bool changed = true; std::exchange(changed, false);) {
    for (Index i = 0; i < blocks.size(); ++i) {
      if (std::exchange(has_grown[i], 0) == 0 || alignment.walks[i].trace.empty()) continue;
      state = at_entry[i];
      passages[i].apply(state);
      hand_on(blocks[i], state);
      changed = true;
    }
  }
  return at_entry;
}

}  // namespace ffmafix::check
