#include "rewriter/emulator/hazards.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/isa/print.hpp"

// The latencies here are the shortest distances that ptxas emits. They are kept apart from those of
// the translator on purpose: a mistake there should show here.
namespace ffmafix::emulator {
namespace {

using isa::RegisterSet;
using isa::Unit;

constexpr unsigned kLongestFixedLatency = 13;
constexpr unsigned kCyclesUntilScoreboardIsSet = 2;
/// Bounds the time for each instruction. What is forgotten has long finished on any card.
constexpr std::size_t kMostPending = 256;

/// Instructions of one queue finish in order, so ptxas often gives only the last a scoreboard.
enum Queue : unsigned { kShared, kGlobal, kConstant, kSpecialFunction, kFp64, kOther };

bool is_memory(unsigned queue) { return queue == kShared || queue == kGlobal; }
bool write_in_order(unsigned a, unsigned b) { return a == b && a != kOther; }
bool read_in_order(unsigned a, unsigned b) {
  return write_in_order(a, b) || (is_memory(a) && is_memory(b));
}

struct QueueRow {
  Queue queue;
  std::initializer_list<std::string_view> mnemonics;
};

Queue queue_of(const Step& step) {
  static const QueueRow kQueues[] = {
      {kShared, {"LDS", "STS", "ATOMS", "SHFL"}},
      {kGlobal,
       {"LDG", "STG", "LDL", "STL", "LD", "ST", "ATOM", "ATOMG", "RED", "REDG", "LDGSTS",
        "LDGDEPBAR"}},
      {kConstant, {"LDC"}},
      {kSpecialFunction, {"MUFU", "F2F", "F2I", "I2F", "FRND", "POPC", "FLO", "BREV", "FCHK"}}};
  if (step.effects.unit == Unit::fp64) return kFp64;
  for (const QueueRow& row : kQueues) {
    if (std::ranges::count(row.mnemonics, step.effects.mnemonic) > 0) return row.queue;
  }
  return kOther;
}

bool has_variable_latency(isa::Arch arch, const Step& step) {
  return step.effects.unit == Unit::variable ||
         (step.effects.unit == Unit::fp64 && arch < isa::Arch::sm_90) ||
         isa::kWriteBarrier.get(step.word) != isa::kNoBarrier ||
         isa::kReadBarrier.get(step.word) != isa::kNoBarrier;
}

/// The pipes with a fixed latency that we know.
enum class Pipe { fp32, alu, fp64, other };

Pipe pipe_of(const Step& step) {
  constexpr std::string_view kAlsoAlu[] = {"FSET",     "IABS",      "I2FP",   "P2R",
                                           "VABSDIFF", "VIADDMNMX", "VIMNMX", "VOTE"};
  const std::string_view mnemonic = step.effects.mnemonic;
  const Unit unit = step.effects.unit;
  if (unit == Unit::fp32 || unit == Unit::imad || mnemonic == "VIADD") return Pipe::fp32;
  if (unit == Unit::alu || std::ranges::count(kAlsoAlu, mnemonic) > 0) return Pipe::alu;
  return unit == Unit::fp64 || step.instruction.has("MMA") ? Pipe::fp64 : Pipe::other;
}

/// From the write of a register or a predicate to its use as an operand.
unsigned operand_latency(isa::Arch arch, const Step& producer, const Step& consumer) {
  const Pipe from = pipe_of(producer), to = pipe_of(consumer);
  if (from == Pipe::other) return 2;
  if (from == Pipe::fp64) {
    if (producer.effects.mnemonic == "DSETP" || to == Pipe::other) return 6;
    return to == Pipe::fp64 ? (producer.effects.unit == Unit::fp64 ? 8 : 6) : 10;
  }
  if (to != Pipe::other) return to == from ? 4 : to == Pipe::fp64 ? 6 : 5;
  if (consumer.effects.unit == Unit::fixed) return 3;  // IMAD.WIDE reads its addend late
  const bool before_ampere = arch < isa::Arch::sm_80;
  if (is_memory(queue_of(consumer))) return before_ampere ? 8 : 5;
  return before_ampere ? 6 : 4;
}

unsigned guard_latency(isa::Arch arch) { return arch < isa::Arch::sm_80 ? 12 : 13; }

/// The predicates that are needed at issue: the guard, and the operands of a vote or a branch.
RegisterSet guards_of(const Step& step) {
  if (step.effects.mnemonic == "VOTE" || step.effects.mnemonic == "BRA") {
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
  return fmt::format("{} at {:#x}", step.effects.mnemonic, offset_of(step.address));
}

}  // namespace

std::optional<std::string> Timing::issue(isa::Arch arch, const Step& step, Mask path, Mask active) {
  for (auto mask = unsigned(isa::kWaitMask.get(step.word)); mask != 0; mask &= mask - 1) {
    wait_until_at_most(std::countr_zero(mask), 0, path);
  }
  if (step.effects.mnemonic == "BAR" || step.effects.mnemonic == "MEMBAR") {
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
  cycle_ += std::max<std::uint64_t>(isa::kStall.get(step.word), 1);
  std::erase_if(recent_, [&](const Recent& r) { return cycle_ - r.cycle >= kLongestFixedLatency; });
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
    if (i == index || read_in_order(pending_[i].queue, last.queue)) pending_[i].reading &= ~lanes;
    if (has_written && (i == index || write_in_order(pending_[i].queue, last.queue)))
      pending_[i].writing &= ~lanes;
  }
}

void Timing::record(const Step& step, Mask path, Mask active) {
  // An atomic's predicate is known as soon as its address has been read.
  const bool has_result = is_memory(queue_of(step)) ? step.effects.writes.general_count() > 0
                                                    : !step.effects.writes.empty();
  const bool writes = has_result || isa::kWriteBarrier.get(step.word) != isa::kNoBarrier;
  if (pending_.size() == kMostPending) pending_.erase(pending_.begin());
  pending_.push_back({&step, queue_of(step), active, path, writes ? path : 0, cycle_});
}

std::optional<std::string> Timing::check_stalls(isa::Arch arch, const Step& step, Mask path,
                                                Mask active) const {
  for (const auto& [producer, lanes, cycle] : recent_) {
    if ((lanes & path) == 0 || !producer->effects.writes.intersects(step.effects.reads)) continue;
    const RegisterSet shared = producer->effects.writes & step.effects.reads;
    const bool is_guard = shared.intersects(guards_of(step));
    if (!is_guard && (lanes & active) == 0) continue;
    const unsigned needed = is_guard ? guard_latency(arch) : operand_latency(arch, *producer, step);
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
      if (theirs.writes.intersects(mine.writes) && !write_in_order(pending.queue, queue_of(step))) {
        return describe("overwrites", theirs.writes & mine.writes, "write");
      }
    }
    if ((pending.reading & common) == 0 || !theirs.reads.intersects(mine.writes)) continue;
    // Predicates and uniform registers are read at issue.
    const RegisterSet unread = theirs.reads & mine.writes & RegisterSet::all_general();
    if (!unread.empty() && !read_in_order(pending.queue, queue_of(step)))
      return describe("overwrites", unread, "read");
  }
  return std::nullopt;
}

}  // namespace ffmafix::emulator
