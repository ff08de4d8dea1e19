#include "rewriter/check/hazards.hpp"

#include "rewriter/check/boundaries.hpp"
#include "rewriter/check/control_bits.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::check {
namespace {

using isa::RegisterSet;
using isa::Unit;
using Author = Clock::Author;
using Role = Step::Role;

constexpr unsigned kAnyWait = 1 << isa::kScoreboards;  // as by DEPBAR, which no mask stands in for
/// A register count is the highest register's number plus three.
constexpr unsigned kUnusableRegisters = 2;
constexpr Index kFarthestWitness = 1024, kNearestPast = 32;

/// One way through a block.
struct Path {
  explicit Path(isa::Arch arch) : clock(arch) {}

  Flight flight;
  Flight new_flight;  // of inserted instructions
  Clock clock;
  Index next_origin = 0;  // the first instruction of the original whose turn has not come
  unsigned waited = 0;    // scoreboards, since the last original instruction
  Cycle next_slot = 0;    // when that one's stall in the original ends
  RegisterSet vacated;    // what deleted instructions have been due to write since
  const Step* unseen =
      nullptr;  // the last step, if a wait would come too soon to see its scoreboards

  void merge(const Path& other) {
    const Cycle shift = clock.now - other.clock.now;
    flight.merge(other.flight);
    new_flight.merge(other.new_flight);
    waited &= other.waited;
    next_slot = std::max(next_slot, other.next_slot + shift);
    vacated &= other.vacated;
    if (unseen == nullptr) unseen = other.unseen;
    clock.merge(other.clock);
  }
};

/// A quick instruction of the original, a little before or after now, that reads a register.
struct Witness {
  Unit unit = Unit::fp32;
  Cycle ahead = 0;
  unsigned waits = 0;  ///< on the way there, its own included
};

bool is_lowered(const Versions& versions, const Alignment& alignment, Index origin) {
  return versions.original[origin].effects.unit == Unit::tensor &&
         alignment.position[origin] != kNowhere &&
         versions.rewritten[alignment.position[origin]].effects.unit != Unit::tensor;
}

/// Tensor instructions of one opcode finish in order, so one may rely on another's scoreboard.
Status check_tensor_queues(const Versions& versions, const Alignment& alignment) {
  if (!isa::facts_of(versions.original.arch).tensor_has_scoreboards) return {};
  std::map<isa::Opcode, bool> are_lowered;
  for (Index origin = 0; origin < versions.original.size(); ++origin) {
    const isa::Effects& effects = versions.original[origin].effects;
    if (effects.unit != Unit::tensor || alignment.position[origin] == kNowhere) continue;
    const bool lowered = is_lowered(versions, alignment, origin);
    if (are_lowered.try_emplace(effects.opcode, lowered).first->second != lowered) {
      return versions.fault(origin, alignment.position[origin],
                            "leaves only some of the tensor instructions that share a queue");
    }
  }
  return {};
}

class BlockTimer {
 public:
  BlockTimer(const Versions& versions, const Alignment& alignment)
      : versions_(versions),
        alignment_(alignment),
        main_(versions.original.arch),
        taken_(versions.original.arch) {}

  Status run(const Block& block, const Boundary& entry, const Trace& trace) {
    start(block, entry);
    bool is_forked = false;
    for (const Step& step : trace) {
      if (step.role < Role::fork) {
        if (const Fault fault = issue(step, is_forked); fault != Fault::none)
          return explain(step, fault);
        continue;
      }
      if (step.role == Role::fork) taken_ = main_;
      if (step.role == Role::join) main_.merge(taken_);
      path_ = step.role == Role::fork ? &taken_ : &main_;
      is_forked = step.role != Role::join;
    }
    return finish(trace.back());
  }

 private:
  enum class Fault { none, out_of_turn, early_read, early_write, beyond_count };

  void start(const Block& block, const Boundary& entry) {
    block_ = &block;
    registers_ = entry.registers;
    path_ = &main_;
    main_.flight = entry.flight;
    main_.new_flight.wait(~0U);
    main_.clock.start_block(entry.busy);
    main_.next_origin = block.first;
    main_.waited = 0;
    main_.next_slot = 0;
    main_.vacated = {};
    main_.unseen = nullptr;
  }

  Status finish(const Step& last) {
    const Clock& clock = main_.clock;
    pass_deleted(block_->end, last);
    if (main_.next_origin != block_->end) return explain(last, Fault::out_of_turn);
    RegisterSet unfinished = main_.new_flight.busy();
    for_each_slot(clock.recorded(), [&](Slot slot) {
      const Author author = clock.author_of(slot);
      const bool is_live = block_->live_out.contains_place(slot);
      const bool is_due =
          author == Author::new_code
              ? is_live || clock.was_written_by_slow_unit(slot)
              : author == Author::other_pipe && is_live && !clock.has_time_to_cross_pipes(slot);
      if (!clock.is_released(slot) || (is_due && !clock.is_settled(slot)))
        unfinished.insert_place(slot);
    });
    if (!unfinished.empty())
      return versions_.fault(block_->end - 1, last.at,
                             "ends its block while new code still uses " + isa::print(unfinished));
    if (clock.now < main_.next_slot)
      return versions_.fault(block_->end - 1, last.at, "stalls for less than the original does");
    return {};
  }

  Failure explain(const Step& step, Fault fault) const {
    const std::string name = isa::print(register_in(culprit_));
    if (fault == Fault::out_of_turn) {
      return versions_.fault(
          path_->next_origin, step.at,
          path_->clock.now < path_->next_slot
              ? "comes sooner after the instruction before it than in the original"
              : "lacks a wait that the original has");
    }
    return versions_.fault(
        step.origin, step.at,
        fault == Fault::early_read ? "reads " + name + " too early"
        : fault == Fault::early_write
            ? "overwrites " + name + ", which is still in flight"
            : "uses a register beyond the count of " + std::to_string(registers_));
  }

  Fault issue(const Step& step, bool is_forked) {
    Path& path = *path_;
    const Instruction& now = versions_.rewritten[step.at];
    const Instruction* old =
        step.role == Role::inserted ? nullptr : &versions_.original[step.origin];
    wait(now);
    if (path.next_origin < step.origin && !is_forked) pass_deleted(step.origin, step);
    lowered_ = find_due_lowering();
    if (old != nullptr && !take_slot(step, *old)) return Fault::out_of_turn;
    const bool is_lowering = ends_lowering(versions_.original, step);
    const Author author = old == nullptr || is_lowering                     ? Author::new_code
                          : share_pipe(old->effects.unit, now.effects.unit) ? Author::original
                                                                            : Author::other_pipe;
    Fault fault = Fault::none;
    const auto require = [&](bool holds, Fault otherwise, Slot slot) {
      if (holds || (fault != Fault::none && fault <= otherwise)) return;
      fault = otherwise;
      culprit_ = slot;
    };
    bool meets_flight = false;
    std::size_t written = 0;
    for_each_slot(now.effects.writes, [&](Slot slot) {
      writes_[written++] = slot;
      meets_flight |= path.flight.is_busy(slot);
      require(may_write(slot, step, now, old), Fault::early_write, slot);
      require(
          old != nullptr || slot >= kUniformSlots || slot + 1 + kUnusableRegisters <= registers_,
          Fault::beyond_count, slot);
    });
    for_each_slot(now.effects.reads, [&](Slot slot) {
      meets_flight |= path.flight.is_being_written(slot);
      const bool is_new = author != Author::original || !old->effects.reads.contains_place(slot);
      if (!is_new && path.clock.author_of(slot) == Author::original) return;
      require(may_read(slot, step, now, is_new), Fault::early_read, slot);
      if (!is_new) return;
      require(slot >= kUniformSlots || slot < registers_, Fault::beyond_count, slot);
      path.clock.note_new_read(slot);
    });

    for (std::size_t i = 0; i < written; ++i) path.clock.note_write(writes_[i], now, author);
    if (meets_flight) path.flight.learn_from(now);
    if (is_lowering && isa::is_unguarded(old->word))
      path.flight.forget(old->effects.reads, old->effects.writes);
    flight_of(step).issue(now);
    path.unseen = cycles_of(now.word) < kScoreboardDelay ? &step : nullptr;
    if (old != nullptr) {
      if (!is_quick(now.effects.unit)) path.clock.note_slow(now.effects);
      registers_ = registers_after(now, registers_);
      path.clock.original_now += cycles_of(old->word);
      ++path.next_origin;
    }
    path.clock.now += cycles_of(now.word);
    return fault;
  }

  /// The tensor instruction whose turn has come, if other code replaces it. No scoreboard that it
  /// does not wait for can still guard its registers.
  const Instruction* find_due_lowering() const {
    const Index origin = path_->next_origin;
    if (origin >= block_->end) return nullptr;
    const Instruction& old = versions_.original[origin];
    return is_lowered(versions_, alignment_, origin) && is_due(old) ? &old : nullptr;
  }

  Flight& flight_of(const Step& step) {
    return step.role == Role::inserted ? path_->new_flight : path_->flight;
  }

  void wait(const Instruction& now) {
    const auto mask = unsigned(isa::kWaitMask.get(now.word));
    if (mask == 0) return;
    path_->flight.wait(mask);
    path_->new_flight.wait(mask);
    unsigned missed = 0;
    if (const Step* last = path_->unseen) {
      flight_of(*last).issue(versions_.rewritten[last->at]);
      const isa::Word word = versions_.original[std::min(last->origin, block_->end - 1)].word;
      const bool comes_later = cycles_of(word) >= kScoreboardDelay || is_deleted(last->origin + 1);
      if (last->role != Role::inserted && comes_later)
        missed = 1U << isa::kReadBarrier.get(word) | 1U << isa::kWriteBarrier.get(word);
    }
    path_->waited |= mask & ~missed;
  }

  bool is_deleted(Index origin) const {
    return origin < block_->end && alignment_.position[origin] == kNowhere;
  }

  bool is_due(const Instruction& old) const {
    return path_->clock.now >= path_->next_slot &&
           (isa::kWaitMask.get(old.word) & ~path_->waited) == 0;
  }

  /// A deleted instruction's turn passes once its time has come and its wait is over. The next is
  /// due when its stall ends. One that drains needs `step` to drain instead.
  void pass_deleted(Index end, const Step& step) {
    for (; path_->next_origin < end; ++path_->next_origin) {
      const Instruction& old = versions_.original[path_->next_origin];
      const bool drains = isa::drains(old.word);
      if (!is_due(old) || (drains && !isa::drains(versions_.rewritten[step.at].word))) return;
      path_->flight.learn_from(old);
      if (is_quick(old.effects.unit)) path_->vacated |= old.effects.writes;
      path_->next_slot += drains ? 0 : cycles_of(old.word);
      path_->clock.original_now += cycles_of(old.word);
    }
  }

  bool take_slot(const Step& step, const Instruction& old) {
    if (path_->next_origin != step.origin || !is_due(old)) return false;
    path_->waited = 0;
    path_->vacated = {};
    path_->next_slot = path_->clock.now + cycles_of(old.word);
    return true;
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
    const Index origin = path_->next_origin;
    Witness witness;
    for (Index i = origin;
         i-- > std::max(block_->first, origin - std::min(origin, kNearestPast));) {
      const Instruction& past = versions_.original[i];
      witness = {past.effects.unit, witness.ahead - cycles_of(past.word)};
      if (overwrites(i, name) && !is_deleted(i)) break;
      if (witnesses(past, name) && isa::is_unguarded(past.word)) return witness;
    }
    witness = {};
    for (Index i = origin; i < std::min(block_->end, origin + kFarthestWitness); ++i) {
      const Instruction& next = versions_.original[i];
      witness.unit = next.effects.unit;
      witness.waits |= isa::kWaitMask.get(next.word) & ~(i <= staying ? path_->waited : 0);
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

  /// `is_new` if the original does not read it in this place, with this pipe.
  bool may_read(Slot slot, const Step& step, const Instruction& now, bool is_new) const {
    const Clock& clock = path_->clock;
    const Author author = clock.author_of(slot);
    const bool has_arrived = clock.has_arrived(slot, now);
    if (author == Author::new_code) return has_arrived && !path_->new_flight.is_being_written(slot);
    if (!is_new) return has_arrived || clock.has_time_to_cross_pipes(slot);
    const bool is_pending = path_->flight.is_being_written(slot) &&
                            (lowered_ == nullptr || !lowered_->effects.reads.contains_place(slot));
    return (has_arrived && !is_pending) ||
           could_original_read(slot, step, now, has_arrived, is_pending);
  }

  /// Where the latency tables and the scoreboards do not allow a read, the original may.
  bool could_original_read(Slot slot, const Step& step, const Instruction& now, bool has_arrived,
                           bool is_pending) const {
    const Clock& clock = path_->clock;
    const RegisterSet name = register_in(slot);
    const std::optional<Witness> witness = find_witness(step.origin, name);
    if (is_pending && (!witness || witness->waits != 0)) return false;
    return has_arrived ||
           (witness && clock.is_as_old_as_in_original(slot, now, witness->unit, witness->ahead)) ||
           (clock.is_untouched(slot) && is_unwritten_before(*block_, name, kToGuard));
  }

  bool may_write(Slot slot, const Step& step, const Instruction& now,
                 const Instruction* old) const {
    const Clock& clock = path_->clock;
    const bool is_slow = !is_quick(now.effects.unit);
    if (path_->new_flight.is_busy(slot) ||
        (is_slow && slot < kUniformSlots && !clock.is_released(slot)))
      return false;
    const bool follows_slow_write =
        clock.author_of(slot) == Author::new_code && clock.was_written_by_slow_unit(slot);
    if (follows_slow_write && !clock.is_settled(slot)) return false;
    if (old != nullptr && (step.role == Role::kept || is_quick(old->effects.unit))) return true;
    const bool is_lowered_result = lowered_ != nullptr &&
                                   lowered_->effects.writes.contains_place(slot) &&
                                   kWholeGuard.get(lowered_->word) == kWholeGuard.get(now.word);
    return ((is_lowered_result || !path_->flight.is_busy(slot)) && clock.is_quiet(slot)) ||
           (old == nullptr && !is_slow && could_original_write(slot));
  }

  /// Whether a quick instruction of the original could have written it by now.
  bool could_original_write(Slot slot) const {
    if (path_->vacated.contains_place(slot)) return true;
    if (path_->next_origin >= block_->end) return false;
    const Instruction& old = versions_.original[path_->next_origin];
    return is_quick(old.effects.unit) && is_due(old) && old.effects.writes.contains_place(slot);
  }

  const Versions& versions_;
  const Alignment& alignment_;
  const Block* block_ = nullptr;
  const Instruction* lowered_ = nullptr;  // as the step that is being issued finds it
  unsigned registers_ = 0;
  Path main_, taken_;
  Path* path_ = nullptr;
  std::array<Slot, kSlotCount> writes_{};  // of the step that is being issued
  Slot culprit_ = 0;
};

}  // namespace

Status check_hazards(const Versions& versions, const Alignment& alignment) {
  FFMAFIX_CHECK(check_tensor_queues(versions, alignment));
  const std::vector<Boundary> at_entry = find_boundaries(versions, alignment);
  BlockTimer timer(versions, alignment);
  for (Index block = 0; block < at_entry.size(); ++block) {
    const Walk& walk = alignment.walks[block];
    if (walk.is_untouched || walk.trace.empty()) continue;
    FFMAFIX_CHECK(check_control_bits(versions, walk.trace));
    FFMAFIX_CHECK(timer.run(versions.graph.blocks[block], at_entry[block], walk.trace));
  }
  return {};
}

}  // namespace ffmafix::check
