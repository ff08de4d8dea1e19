#include "rewriter/emulator/hazards.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/isa/print.hpp"
#include "rewriter/isa/shortest_distance.hpp"
#include "rewriter/isa/target_facts.hpp"

// The latencies here are the shortest distances that ptxas emits, not those that the translator
// leaves: a mistake there should show here.
namespace ffmafix::emulator {
namespace {

using isa::RegisterSet;
using isa::Unit;

constexpr unsigned kCyclesUntilScoreboardIsSet = 2;
/// Bounds the time for each instruction. What is forgotten has long finished on any card.
constexpr std::size_t kMostPending = 256;

bool is_memory(isa::Pipe pipe) { return isa::read_in_order(pipe, isa::Pipe::global_memory); }

/// The pipes whose order ptxas relies on, so that it gives only the last instruction a scoreboard.
bool is_queue(isa::Pipe pipe) {
  using enum isa::Pipe;
  return is_memory(pipe) || pipe == constant_memory || pipe == special_function || pipe == fp64 ||
         pipe == fp16_mma || pipe == tensor;
}
bool writes_in_order(isa::Pipe earlier, isa::Pipe later) {
  return is_queue(earlier) && isa::write_in_order(earlier, later);
}
bool reads_in_order(isa::Pipe earlier, isa::Pipe later) {
  return is_queue(earlier) && isa::read_in_order(earlier, later);
}

bool has_variable_latency(isa::Arch arch, const Step& step) {
  return step.effects.unit == Unit::variable ||
         (step.effects.unit == Unit::fp64 && isa::facts_of(arch).fp64_has_scoreboards) ||
         isa::sets_scoreboard(step.word);
}

/// The predicates that are needed at issue: the guard, and the operands of a vote or a branch.
RegisterSet guards_of(const Step& step) {
  if (step.effects.opcode == isa::Opcode::vote || step.effects.opcode == isa::Opcode::bra) {
    return step.effects.reads & RegisterSet::all_predicates();
  }
  const isa::Operand& guard = step.instruction.guard;
  if (guard.kind != isa::OperandKind::pred) return {};
  return RegisterSet::of(isa::Pred(guard.predicate));
}

/// The registers that `step` both keeps in the operand cache and overwrites.
RegisterSet stale_in_cache(const Step& step) {
  RegisterSet cached;
  if (isa::kReuse.get(step.word) == 0) return cached;
  for (const isa::Operand& operand : step.instruction.operands) {
    if (operand.has("reuse")) cached.insert(operand.reg);
  }
  return cached & step.effects.writes;
}

std::string name_of(const Step& step) {
  return fmt::format("{} at {:#x}", isa::mnemonic_of(step.effects.opcode), offset_of(step.address));
}

}  // namespace

std::optional<std::string> Timing::issue(isa::Arch arch, const Step& step, Mask path, Mask active) {
  if (isa::drains(step.word)) {
    // What an H100 takes for one that has nothing to wait for.
    constexpr unsigned kDrainCycles = 33;
    cycle_ += kDrainCycles;
    pending_.clear();
    recent_.clear();
    return std::nullopt;
  }
  for (auto mask = unsigned(isa::kWaitMask.get(step.word)); mask != 0; mask &= mask - 1) {
    wait_until_at_most(std::countr_zero(mask), 0, path);
  }
  if (step.effects.pipe == isa::Pipe::barrier) {
    for (Pending& pending : pending_)
      pending.reading &= is_memory(pending.queue) ? ~active : kAllLanes;
  }
  std::optional<std::string> hazard = check_stalls(arch, step, path, active);
  if (!hazard) hazard = check_scoreboards(step, active);
  if (has_variable_latency(arch, step)) {
    record(step, path, active);
  } else if (active != 0 && !step.effects.writes.empty()) {
    recent_.push_back({&step, active, cycle_});
  }
  cycle_ += isa::kStall.get(step.word);
  std::erase_if(recent_,
                [&](const Recent& r) { return cycle_ - r.cycle >= isa::kLargestShortestDistance; });
  return hazard;
}

void Timing::wait_until_at_most(unsigned scoreboard, unsigned count, Mask lanes) {
  for (std::size_t i = pending_.size(); i-- > 0;) {
    const isa::Word word = pending_[i].step->word;
    if (isa::kWriteBarrier.get(word) != scoreboard && isa::kReadBarrier.get(word) != scoreboard)
      continue;
    if (count > 0) {
      --count;
    } else if (cycle_ - pending_[i].cycle >= kCyclesUntilScoreboardIsSet) {
      finish(i, scoreboard, lanes);
    }
  }
  std::erase_if(pending_, [](const Pending& p) { return (p.reading | p.writing) == 0; });
}

/// Ends what `scoreboard` guards of one instruction, and so of those before it in its queue.
void Timing::finish(std::size_t index, unsigned scoreboard, Mask lanes) {
  const Pending last = pending_[index];
  const bool has_written = isa::kWriteBarrier.get(last.step->word) == scoreboard;
  lanes &= last.reading | last.writing;
  for (std::size_t i = 0; i <= index; ++i) {
    if (i == index || reads_in_order(pending_[i].queue, last.queue)) pending_[i].reading &= ~lanes;
    if (has_written && (i == index || writes_in_order(pending_[i].queue, last.queue)))
      pending_[i].writing &= ~lanes;
  }
}

void Timing::record(const Step& step, Mask path, Mask active) {
  // An atomic's predicate is known as soon as its address has been read.
  const bool has_result = is_memory(step.effects.pipe) ? step.effects.writes.general_count() > 0
                                                       : !step.effects.writes.empty();
  const bool writes = has_result || isa::kWriteBarrier.get(step.word) != isa::kNoBarrier;
  if (pending_.size() == kMostPending) pending_.erase(pending_.begin());
  pending_.push_back({&step, step.effects.pipe, active, path, writes ? path : 0, cycle_});
}

std::optional<std::string> Timing::check_stalls(isa::Arch arch, const Step& step, Mask path,
                                                Mask active) const {
  for (const auto& [producer, lanes, cycle] : recent_) {
    if ((lanes & path) == 0 || !producer->effects.writes.intersects(step.effects.reads)) continue;
    const RegisterSet shared = producer->effects.writes & step.effects.reads;
    const bool is_guard = shared.intersects(guards_of(step));
    if (!is_guard && (lanes & active) == 0) continue;
    const unsigned needed =
        isa::shortest_compiled_distance(arch, producer->effects, step.effects, step.word, shared);
    if (cycle_ - cycle < needed) {
      return fmt::format("reads {} {} cycles after the {}, which needs {}", isa::print(shared),
                         cycle_ - cycle, name_of(*producer), needed);
    }
    const RegisterSet stale = stale_in_cache(*producer) & step.effects.reads;
    if (producer->address + isa::kWordBytes == step.address && !stale.empty()) {
      return fmt::format("may reuse the old {} from the {}", isa::print(stale), name_of(*producer));
    }
  }
  return std::nullopt;
}

std::optional<std::string> Timing::check_scoreboards(const Step& step, Mask active) const {
  const isa::Effects& mine = step.effects;
  for (const Pending& pending : pending_) {
    const isa::Effects& theirs = pending.step->effects;
    const auto describe = [&](const char* verb, const RegisterSet& registers, const char* access) {
      return fmt::format("{} {} without waiting for the {} to {} it", verb, isa::print(registers),
                         name_of(*pending.step), access);
    };
    const Mask common = pending.active & active;
    if ((pending.writing & common) != 0) {
      if (theirs.writes.intersects(mine.reads))
        return describe("reads", theirs.writes & mine.reads, "write");
      if (theirs.writes.intersects(mine.writes) &&
          !writes_in_order(pending.queue, step.effects.pipe)) {
        return describe("overwrites", theirs.writes & mine.writes, "write");
      }
    }
    if ((pending.reading & common) == 0 || !theirs.reads.intersects(mine.writes)) continue;
    // Predicates and uniform registers are read at issue.
    const RegisterSet unread = theirs.reads & mine.writes & RegisterSet::all_general();
    if (!unread.empty() && !reads_in_order(pending.queue, step.effects.pipe))
      return describe("overwrites", unread, "read");
  }
  return std::nullopt;
}

}  // namespace ffmafix::emulator
