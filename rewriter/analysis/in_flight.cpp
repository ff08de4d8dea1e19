#include "rewriter/analysis/in_flight.hpp"

#include <algorithm>

#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::analysis {
namespace {

using isa::kScoreboards;
using isa::RegisterSet;
using isa::Unit;

bool finishes_late(isa::Arch arch, const ir::Instruction& instruction) {
  if (isa::sets_scoreboard(instruction.word)) {
    return true;
  }
  switch (instruction.effects.unit) {
    case Unit::variable:
    case Unit::warpgroup: return true;
    case Unit::control: return instruction.effects.pipe != isa::Pipe::branch;
    case Unit::fp64: return isa::facts_of(arch).fp64_has_scoreboards;
    case Unit::tensor:
      return isa::facts_of(arch).tensor_has_scoreboards ||
             instruction.effects.opcode == isa::Opcode::dmma;
    default: return false;
  }
}

}  // namespace

void InFlight::wait(unsigned mask) {
  for (; mask != 0; mask &= mask - 1) {
    Pending& pending = pending_[std::countr_zero(mask)];
    pending.reads = pending.writes = {};
  }
}

/// The original code is right, so whatever it uses without a queue in between was ready.
void InFlight::learn_from_use(const ir::Instruction& instruction) {
  if (!isa::is_simple(instruction.effects.unit) || !isa::is_unguarded(instruction.word)) return;
  const RegisterSet written = instruction.effects.kills();
  const RegisterSet used = instruction.effects.reads | written;
  for (Pending& pending : pending_) {
    pending.reads -= written;
    pending.writes -= used;
  }
}

void InFlight::issue(isa::Arch arch, const ir::Instruction& instruction) {
  const isa::Effects& effects = instruction.effects;
  learn_from_use(instruction);
  if (isa::drains(instruction.word) && effects.unit != Unit::warpgroup) return;
  if (!isa::is_simple(effects.unit)) {
    recent_.push_back({effects.reads | effects.writes, isa::latency_bound(effects)});
  }
  if (!finishes_late(arch, instruction)) return;
  const auto scoreboard = [&](isa::Field field) {
    return std::min<unsigned>(field.get(instruction.word), kScoreboards);
  };
  const unsigned for_writes = scoreboard(isa::kWriteBarrier);
  const unsigned for_reads = scoreboard(isa::kReadBarrier);
  pending_[for_writes].writes |= effects.writes;
  // Sources are read before results are written, and predicates are read at issue.
  pending_[for_reads < kScoreboards ? for_reads : for_writes].reads |=
      (effects.reads - effects.writes) & RegisterSet::all_general();
}

void InFlight::pass_cycles(unsigned cycles) {
  for (Recent& recent : recent_) recent.cycles_left -= std::min(cycles, recent.cycles_left);
  std::erase_if(recent_, [](const Recent& recent) { return recent.cycles_left == 0; });
}

InFlight::Recent InFlight::all_recent() const {
  Recent all{{}, 0};
  for (const Recent& recent : recent_) {
    all = {all.registers | recent.registers, std::max(all.cycles_left, recent.cycles_left)};
  }
  return all;
}

bool InFlight::merge(const InFlight& other) {
  bool grew = false;
  const auto add = [&](RegisterSet& to, const RegisterSet& from) {
    grew |= !(from - to).empty();
    to |= from;
  };
  for (unsigned i = 0; i < pending_.size(); ++i) {
    add(pending_[i].reads, other.pending_[i].reads);
    add(pending_[i].writes, other.pending_[i].writes);
  }
  Recent merged = all_recent();
  const Recent incoming = other.all_recent();
  add(merged.registers, incoming.registers);
  grew |= incoming.cycles_left > merged.cycles_left;
  merged.cycles_left = std::max(merged.cycles_left, incoming.cycles_left);
  recent_.assign(merged.cycles_left == 0 ? 0 : 1, merged);
  return grew;
}

RegisterSet InFlight::busy() const {
  RegisterSet all = all_recent().registers;
  for (const Pending& pending : pending_) all |= pending.reads | pending.writes;
  return all;
}

RegisterSet InFlight::being_written() const {
  RegisterSet all;
  for (const Pending& pending : pending_) all |= pending.writes;
  return all;
}

RegisterSet InFlight::unwaitable() const { return pending_.back().reads | pending_.back().writes; }

unsigned InFlight::scoreboards_of(const RegisterSet& registers) const {
  unsigned mask = 0;
  for (unsigned i = 0; i < kScoreboards; ++i) {
    if (registers.intersects(pending_[i].reads | pending_[i].writes)) mask |= 1U << i;
  }
  return mask;
}

}  // namespace ffmafix::analysis
