#include "rewriter/check/flight.hpp"

#include <algorithm>

#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::check {

using isa::kScoreboards;
using isa::RegisterSet;
using isa::Unit;

bool finishes_late(isa::Arch arch, const Instruction& instruction) {
  if (isa::sets_scoreboard(instruction.word)) return true;
  const Unit unit = instruction.effects.unit;
  return unit == Unit::variable || unit == Unit::warpgroup ||
         (unit == Unit::control && instruction.flow == isa::Flow::next) ||
         (unit == Unit::fp64 && isa::facts_of(arch).fp64_has_scoreboards) ||
         (unit == Unit::tensor && isa::facts_of(arch).tensor_has_scoreboards);
}

void Flight::sum_up() {
  RegisterSet reads, writes;
  for (unsigned rest = in_use_; rest != 0; rest &= rest - 1) {
    reads |= pending_[std::countr_zero(rest)].reads;
    writes |= pending_[std::countr_zero(rest)].writes;
  }
  all_ = {reads, writes};
}

void Flight::wait(unsigned scoreboards) {
  scoreboards &= in_use_;
  if (scoreboards == 0) return;
  in_use_ &= ~scoreboards;
  for (; scoreboards != 0; scoreboards &= scoreboards - 1) {
    Pending& pending = pending_[std::countr_zero(scoreboards)];
    pending.reads = pending.writes = {};
  }
  sum_up();
}

void Flight::issue(isa::Arch arch, const Instruction& instruction) {
  const bool is_drained =
      isa::drains(instruction.word) && instruction.effects.unit != Unit::warpgroup;
  if (is_drained || !finishes_late(arch, instruction)) return;
  const auto when_written =
      std::min<std::uint64_t>(isa::kWriteBarrier.get(instruction.word), kScoreboards);
  const std::uint64_t read_barrier = isa::kReadBarrier.get(instruction.word);
  const std::uint64_t when_read = read_barrier < kScoreboards ? read_barrier : when_written;
  const isa::Effects& effects = instruction.effects;
  const RegisterSet reads = (effects.reads - effects.writes) & RegisterSet::all_general();
  pending_[when_written].writes |= effects.writes;
  pending_[when_read].reads |= reads;
  in_use_ |= 1U << when_written | 1U << when_read;
  all_ = {all_.reads | reads, all_.writes | effects.writes};
}

void Flight::learn_from(const Instruction& instruction) {
  const isa::Effects& effects = instruction.effects;
  if (!is_quick(effects.unit) || !isa::is_unguarded(instruction.word)) return;
  const RegisterSet killed = effects.kills(), used = effects.reads | killed;
  if (!used.intersects(all_.writes) && !killed.intersects(all_.reads)) return;
  for (Pending& pending : pending_) {
    pending.reads -= killed;
    pending.writes -= used;
  }
  all_ = {all_.reads - killed, all_.writes - used};
}

bool Flight::merge(const Flight& other) {
  bool grew = false;
  in_use_ |= other.in_use_;
  for (unsigned rest = other.in_use_; rest != 0; rest &= rest - 1) {
    const int i = std::countr_zero(rest);
    grew = grew || !((other.pending_[i].reads - pending_[i].reads) |
                     (other.pending_[i].writes - pending_[i].writes))
                        .empty();
    pending_[i].reads |= other.pending_[i].reads;
    pending_[i].writes |= other.pending_[i].writes;
  }
  all_ = {all_.reads | other.all_.reads, all_.writes | other.all_.writes};
  return grew;
}

}  // namespace ffmafix::check
