#include "rewriter/check/hazards.hpp"

#include <memory>
#include <set>

#include "rewriter/check/clock.hpp"
#include "rewriter/check/control_bits.hpp"
#include "rewriter/check/flight.hpp"
#include "rewriter/isa/print.hpp"

namespace ffmafix::check {
namespace {

using isa::RegisterSet;
using isa::Unit;
using Role = Step::Role;

constexpr Cycle kScoreboardDelay = 2;                  // from setting one to a wait that sees it
constexpr unsigned kAnyWait = 1 << isa::kScoreboards;  // as by DEPBAR, which no mask stands in for
/// A register count is the highest register's number plus three.
constexpr unsigned kUnusableRegisters = 2;
constexpr isa::Field kRequestedRegisters{32, 10};
constexpr Cycle kLongestQuickLatency = 13;
constexpr Index kFarthestWitness = 1024, kNearestPast = 32;

/// What passes from block to block.
struct Boundary {
  Flight flight;
  BusyRegisters busy;
  unsigned registers = ~0U;  // the count in force, which USETMAXREG changes

  bool merge(const Boundary& other) {
    const bool fewer = other.registers < registers, later = busy.merge(other.busy);
    registers = std::min(registers, other.registers);
    return flight.merge(other.flight) || later || fewer;
  }
};

/// One way through a block.
struct Path {
  Flight flight;
  Clock clock;
  Index next_origin;    // the first instruction of the original whose turn has not come
  Flight new_flight;    // of inserted instructions
  unsigned waited = 0;  // scoreboards, since the last original instruction
  Cycle next_slot = 0;  // when that one's stall in the original ends
  RegisterSet vacated;  // what deleted instructions have been due to write since
  std::optional<Step>
      unseen;  // the last step, if a wait would come too soon to see its scoreboards

  void merge(const Path& other) {
    const Cycle shift = clock.now - other.clock.now;
    flight.merge(other.flight);
    new_flight.merge(other.new_flight);
    waited &= other.waited;
    next_slot = std::max(next_slot, other.next_slot + shift);
    vacated &= other.vacated;
    if (!unseen) unseen = other.unseen;
    clock.merge(other.clock);
  }
};

/// A quick instruction of the original, a little before or after now, that reads a register.
struct Witness {
  Unit unit = Unit::fp32;
  Cycle ahead = 0;
  unsigned waits = 0;  ///< on the way there, its own included
};

class BlockTimer {
 public:
  BlockTimer(const Versions& versions, const Alignment& alignment, const Block& block,
             const Boundary& entry)
      : versions_(versions),
        alignment_(alignment),
        block_(block),
        registers_(entry.registers),
        path_{entry.flight, Clock(versions.original.arch, entry.busy), block.first} {}

  Result<Boundary> run(const Trace& trace) {
    std::unique_ptr<Path> other;  // large, and few blocks fork
    for (const Step& step : trace) {
      if (step.role == Role::fork) other = std::make_unique<Path>(path_);
      if (step.role == Role::otherwise) std::swap(path_, *other);
      if (step.role == Role::join) path_.merge(*std::exchange(other, nullptr));
      if (step.role < Role::fork) FFMAFIX_CHECK(issue(step, other != nullptr));
    }
    const Step& last = trace.back();
    pass_deleted(block_.end, last);
    if (path_.next_origin != block_.end) return lacks_time_or_wait(last);
    RegisterSet unfinished =
        path_.new_flight.busy() | (path_.clock.displaced_unsettled() & block_.live_out);
    for_each_slot(touched_by_new_code_, [&](Slot slot) {
      const bool is_due =
          path_.clock.was_written_by_new_code(slot) &&
          (block_.live_out.contains_place(slot) || path_.clock.was_written_by_slow_unit(slot));
      if (!path_.clock.is_released(slot) || (is_due && !path_.clock.is_settled(slot)))
        unfinished |= register_in(slot);
    });
    if (!unfinished.empty())
      return versions_.fault(block_.end - 1, last.at,
                             "ends its block while new code still uses " + isa::print(unfinished));
    if (path_.clock.now < path_.next_slot)
      return versions_.fault(block_.end - 1, last.at, "stalls for less than the original does");
    return Boundary{path_.flight, path_.clock.still_busy(), registers_};
  }

 private:
  Status issue(const Step& step, bool is_forked) {
    const Instruction& now = versions_.rewritten[step.at];
    const Instruction* old =
        step.role == Role::inserted ? nullptr : &versions_.original[step.origin];
    wait(now);
    if (!is_forked) pass_deleted(step.origin, step);
    if (old != nullptr) FFMAFIX_CHECK(take_slot(step, *old));
    const bool changes_pipe = old != nullptr && !share_pipe(old->effects.unit, now.effects.unit);
    const RegisterSet new_reads = old != nullptr && !changes_pipe
                                      ? now.effects.reads - old->effects.reads
                                      : now.effects.reads;
    const RegisterSet new_writes = old != nullptr ? RegisterSet{} : now.effects.writes;
    touched_by_new_code_ |= changes_pipe ? new_reads | now.effects.writes : new_reads | new_writes;
    if (const RegisterSet early = early_reads(step, now, new_reads); !early.empty()) {
      return versions_.fault(step.origin, step.at, "reads " + isa::print(early) + " too early");
    }
    if (const RegisterSet early = early_writes(step, now); !early.empty()) {
      return versions_.fault(step.origin, step.at,
                             "overwrites " + isa::print(early) + ", which is still in flight");
    }
    if ((!new_writes.empty() && new_writes.general_extent() + kUnusableRegisters > registers_) ||
        new_reads.general_extent() > registers_) {
      return versions_.fault(step.origin, step.at,
                             "uses a register beyond the count of " + std::to_string(registers_));
    }
    if (const RegisterSet early = path_.clock.displaced_too_late(now); !early.empty())
      return versions_.fault(step.origin, step.at, "reads " + isa::print(early) + " too early");
    advance(step, old, new_reads, new_writes);
    if (changes_pipe) path_.clock.displace(now.effects.writes);
    return {};
  }

  Flight& flight_of(const Step& step) {
    return step.role == Role::inserted ? path_.new_flight : path_.flight;
  }

  void wait(const Instruction& now) {
    const auto mask = unsigned(isa::kWaitMask.get(now.word));
    if (mask == 0) return;
    path_.flight.wait(mask);
    path_.new_flight.wait(mask);
    unsigned missed = 0;
    if (const std::optional<Step>& last = path_.unseen) {
      flight_of(*last).issue(versions_.original.arch, versions_.rewritten[last->at]);
      const isa::Word word = versions_.original[std::min(last->origin, block_.end - 1)].word;
      const bool comes_later = cycles_of(word) >= kScoreboardDelay || is_deleted(last->origin + 1);
      if (last->role != Role::inserted && comes_later)
        missed = 1U << isa::kReadBarrier.get(word) | 1U << isa::kWriteBarrier.get(word);
    }
    path_.waited |= mask & ~missed;
  }

  bool is_deleted(Index origin) const {
    return origin < block_.end && alignment_.position[origin] == kNowhere;
  }

  bool is_due(const Instruction& old) const {
    return path_.clock.now >= path_.next_slot &&
           (isa::kWaitMask.get(old.word) & ~path_.waited) == 0;
  }

  /// A deleted instruction's turn passes once its time has come and its wait is over. The next is
  /// due when its stall ends. One that drains needs `step` to drain instead.
  void pass_deleted(Index end, const Step& step) {
    for (; path_.next_origin < end; ++path_.next_origin) {
      const Instruction& old = versions_.original[path_.next_origin];
      const bool drains = isa::drains(old.word);
      if (!is_due(old) || (drains && !isa::drains(versions_.rewritten[step.at].word))) return;
      path_.flight.learn_from(old);
      if (is_quick(old.effects.unit)) path_.vacated |= old.effects.writes;
      path_.next_slot += drains ? 0 : cycles_of(old.word);
      path_.clock.original_now += cycles_of(old.word);
    }
  }

  Failure lacks_time_or_wait(const Step& step) const {
    return versions_.fault(path_.next_origin, step.at,
                           path_.clock.now < path_.next_slot
                               ? "comes sooner after the instruction before it than in the original"
                               : "lacks a wait that the original has");
  }

  Status take_slot(const Step& step, const Instruction& old) {
    if (path_.next_origin != step.origin || !is_due(old)) return lacks_time_or_wait(step);
    path_.waited = 0;
    path_.vacated = {};
    path_.next_slot = path_.clock.now + cycles_of(old.word);
    return {};
  }

  /// A predicate reaches the ALU's operands much sooner than it does a guard.
  static bool witnesses(const Instruction& old, const RegisterSet& name) {
    return old.effects.reads.intersects(name) && is_quick(old.effects.unit) &&
           (!name.intersects(RegisterSet::all_predicates()) ||
            name.contains(isa::Pred(isa::kGuard.get(old.word))));
  }

  bool overwrites(Index origin, const RegisterSet& name) const {
    return versions_.original[origin].effects.writes.intersects(name);
  }

  std::optional<Witness> find_witness(Index staying, const RegisterSet& name) const {
    const Index origin = path_.next_origin;
    Witness witness;
    for (Index i = origin; i-- > std::max(block_.first, origin - std::min(origin, kNearestPast));) {
      const Instruction& past = versions_.original[i];
      witness = {past.effects.unit, witness.ahead - cycles_of(past.word)};
      if (overwrites(i, name) && !is_deleted(i)) break;
      if (witnesses(past, name) && isa::is_unguarded(past.word)) return witness;
    }
    witness = {};
    for (Index i = origin; i < std::min(block_.end, origin + kFarthestWitness); ++i) {
      const Instruction& next = versions_.original[i];
      witness.unit = next.effects.unit;
      witness.waits |= isa::kWaitMask.get(next.word) & ~(i <= staying ? path_.waited : 0);
      if (witnesses(next, name)) return witness;
      if (overwrites(i, name)) break;
      if (witness.unit == Unit::control || witness.unit == Unit::warpgroup ||
          isa::drains(next.word))
        witness.waits |= kAnyWait;
      witness.ahead += cycles_of(next.word);
    }
    return std::nullopt;
  }

  /// Whether nothing writes `name` in the last `cycles` before a block, on any path.
  bool is_unwritten_before(const Block& block, const RegisterSet& name, Cycle cycles) const {
    const bool is_launched =
        block.first == 0 && versions_.original.declared.linkage == Linkage::kernel;
    if (starts_routine(block) && !(is_launched && block.callers.empty())) return false;
    return std::ranges::all_of(block.predecessors, [&](Index from) {
      const Block& earlier = versions_.graph.blocks[from];
      const Trace& trace = alignment_.walks[from].trace;
      if (earlier.calls) return !earlier.is_reachable;
      Cycle left = cycles;
      for (auto step = trace.rbegin(); step != trace.rend(); ++step) {
        if (step->role >= Role::fork) return false;
        const Instruction& now = versions_.rewritten[step->at];
        if ((left -= cycles_of(now.word)) <= 0) return true;
        if (now.effects.writes.intersects(name)) return false;
      }
      return trace.empty() || is_unwritten_before(earlier, name, left);
    });
  }

  /// A new read is safe by the latency tables, or if the original could read as soon.
  RegisterSet early_reads(const Step& step, const Instruction& now,
                          const RegisterSet& new_reads) const {
    const Clock& clock = path_.clock;
    const RegisterSet reads = now.effects.reads & touched_by_new_code_;
    if (reads.empty()) return {};
    RegisterSet early = reads & path_.new_flight.being_written();
    const RegisterSet pending =
        new_reads.empty() ? RegisterSet{} : new_reads & path_.flight.being_written();
    for_each_slot(reads, [&](Slot slot) {
      if (new_reads.empty() && !clock.was_written_by_new_code(slot)) return;
      const bool has_arrived = clock.has_arrived(slot, now);
      if (has_arrived && pending.empty()) return;
      const RegisterSet name = register_in(slot);
      if (!name.intersects(new_reads) && !clock.was_written_by_new_code(slot)) return;
      const std::optional<Witness> witness = find_witness(step.origin, name);
      const bool is_waited_for = !name.intersects(pending) || clock.was_written_by_new_code(slot) ||
                                 (witness && witness->waits == 0);
      if (!is_waited_for ||
          !(has_arrived ||
            (clock.is_untouched(slot) && is_unwritten_before(block_, name, kLongestQuickLatency)) ||
            (witness && clock.is_as_old_as_in_original(slot, now, witness->unit, witness->ahead))))
        early |= name;
    });
    return early;
  }

  RegisterSet early_writes(const Step& step, const Instruction& now) const {
    const RegisterSet writes = now.effects.writes & touched_by_new_code_;
    if (writes.empty()) return {};
    RegisterSet early = writes & path_.new_flight.busy();
    RegisterSet unproven;
    if (step.role == Role::inserted) {
      unproven = is_quick(now.effects.unit) ? writes - proven_writes() : writes;
    } else if (!is_quick(versions_.original[step.origin].effects.unit) &&
               step.role == Role::result) {
      unproven = writes;
    }
    if (!unproven.empty()) early |= unproven & path_.flight.busy();
    for_each_slot(writes, [&](Slot slot) {
      const bool is_held =
          !is_quick(now.effects.unit) && slot < kUniformSlots && !path_.clock.is_released(slot);
      if (is_held || (!path_.clock.is_quiet(slot) && unproven.contains_place(slot)))
        early |= register_in(slot);
    });
    return early;
  }

  /// What a quick instruction of the original could have written by now.
  RegisterSet proven_writes() const {
    if (path_.next_origin >= block_.end) return path_.vacated;
    const Instruction& old = versions_.original[path_.next_origin];
    return is_quick(old.effects.unit) && is_due(old) ? path_.vacated | old.effects.writes
                                                     : path_.vacated;
  }

  void advance(const Step& step, const Instruction* old, const RegisterSet& new_reads,
               const RegisterSet& new_writes) {
    const Instruction& now = versions_.rewritten[step.at];
    path_.flight.learn_from(now);
    flight_of(step).issue(versions_.original.arch, now);
    path_.clock.issue(now, new_reads, new_writes);
    path_.unseen = cycles_of(now.word) < kScoreboardDelay ? std::optional(step) : std::nullopt;
    if (now.effects.opcode == isa::Opcode::usetmaxreg) {
      const auto requested = unsigned(kRequestedRegisters.get(now.word));
      registers_ = isa::is_unguarded(now.word) ? requested : std::min(requested, registers_);
    }
    path_.clock.now += cycles_of(now.word);
    if (old == nullptr) return;
    path_.clock.original_now += cycles_of(old->word);
    ++path_.next_origin;
  }

  const Versions& versions_;
  const Alignment& alignment_;
  const Block& block_;
  unsigned registers_;
  Path path_;
  RegisterSet touched_by_new_code_;
};

}  // namespace

Status check_hazards(const Versions& versions, const Alignment& alignment) {
  const std::vector<Block>& blocks = versions.graph.blocks;
  for (const Walk& walk : alignment.walks) {
    if (!walk.is_untouched) FFMAFIX_CHECK(check_control_bits(versions, walk.trace));
  }

  std::vector<Boundary> at_entry(blocks.size());
  std::set<Index> pending;
  const auto reach = [&](Index block, const Boundary& state) {
    if (at_entry[block].merge(state) && !alignment.walks[block].trace.empty())
      pending.insert(block);
  };
  for (Index i = 0; i < blocks.size(); ++i) {
    if (i == 0 || (blocks[i].is_entry && blocks[i].callers.empty()))
      reach(i, {.registers = versions.rewritten.declared.registers});
  }
  while (!pending.empty()) {
    const Index index = pending.extract(pending.begin()).value();
    const Block& block = blocks[index];
    FFMAFIX_TRY(
        const Boundary exit,
        BlockTimer(versions, alignment, block, at_entry[index]).run(alignment.walks[index].trace));
    for (const auto* edges : {&block.successors, &block.callees, &block.return_sites}) {
      for (const Index next : *edges) reach(next, exit);
    }
  }
  return {};
}

}  // namespace ffmafix::check
