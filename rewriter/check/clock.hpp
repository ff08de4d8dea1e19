#pragma once

#include <algorithm>
#include <array>

#include "rewriter/check/flight.hpp"

namespace ffmafix::check {

using Cycle = int;

// The larger of what ptxas leaves and what Mesa's NAK tabulates.
inline constexpr Cycle kWithinPipe = 4, kAcrossPipes = 5, kToSlowUnit = 7,
                       kToSlowUnitBeforeAmpere = 8;
inline constexpr Cycle kToGuard = 13, kFromFp64 = 12, kLongestReach = 32;
/// From a quick instruction's read, and from its write, to a slow one's write of that register.
inline constexpr Cycle kReadBeforeSlowWrite = 2, kWriteBeforeSlowWrite = 6;
/// From setting a scoreboard to a wait that sees it.
inline constexpr Cycle kScoreboardDelay = 2;

/// A drain outlasts every fixed latency.
constexpr Cycle cycles_of(isa::Word word) {
  constexpr Cycle kDrain = 64;
  return isa::drains(word) ? kDrain : Cycle(isa::kStall.get(word));
}

/// How long a slow instruction may touch a register, apart from what its scoreboards guard.
constexpr Cycle reach_of(isa::Unit unit, Slot slot) {
  using isa::Unit;
  if (slot == kStackPointerSlot && unit == Unit::fixed) return kToSlowUnitBeforeAmpere;  // a VIADD
  if (unit == Unit::tensor || unit == Unit::warpgroup) return kLongestReach;
  return unit == Unit::variable  ? 2
         : unit == Unit::control ? 0
         : unit == Unit::fp64    ? kFromFp64
                                 : 13;
}

/// Registers that slow instructions of fixed latency, in earlier blocks, may still touch.
struct BusyRegisters {
  isa::RegisterSet registers;
  Cycle cycles = 0;

  /// Returns whether this grew.
  bool merge(const BusyRegisters& other);
};

/// When each register was last used within a block, for the dependences that no scoreboard guards.
class Clock {
 public:
  /// Who has written a register.
  enum class Author : std::uint8_t {
    original,
    other_pipe,  ///< a site's result, from another pipe than the site's, so it may take longer
    new_code,
  };

  explicit Clock(isa::Arch arch);
  Clock(const Clock&) = delete;
  /// It costs only as much as the two have recorded.
  Clock& operator=(const Clock& other);
  void start_block(const BusyRegisters& at_entry);

  Cycle now = 0;
  /// When the original issues its next instruction, by its own stalls.
  Cycle original_now = 0;

  Author author_of(Slot slot) const { return uses_[slot].author; }
  /// Whether the last write of `slot` is far enough back for `reader`, by the latency tables.
  bool has_arrived(Slot slot, const Instruction& reader) const {
    const Use& use = uses_[slot];
    const bool is_guard = slot == kPredicateSlots + isa::kGuard.get(reader.word);
    return now - use.written >= latency(slot, reader.effects.unit, is_guard) &&
           (use.writer != isa::Unit::control || now >= at_entry_.cycles ||
            !at_entry_.registers.contains_place(slot));
  }
  /// Whether it is as far back as it is for a `witness` that is `ahead` cycles on in the original.
  bool is_as_old_as_in_original(Slot slot, const Instruction& reader, isa::Unit witness,
                                Cycle ahead) const;
  /// Whether it is farther back than in the original by the most that another pipe may need.
  bool has_time_to_cross_pipes(Slot slot) const;
  /// Whether the block has not written it, and no slow instruction before the block still may.
  bool is_untouched(Slot slot) const {
    return uses_[slot].writer == isa::Unit::control && uses_[slot].written == 0 && is_quiet(slot);
  }
  bool was_written_by_slow_unit(Slot slot) const { return !is_quick(uses_[slot].writer); }
  /// Whether no slow instruction of fixed latency can still touch `slot`.
  bool is_quiet(Slot slot) const { return now >= uses_[slot].busy_until; }
  /// Whether new code is done with `slot`, so that a slow instruction may write it.
  bool is_released(Slot slot) const { return now >= uses_[slot].held_until; }
  /// Whether any instruction at all could read `slot`.
  bool is_settled(Slot slot) const {
    return now - uses_[slot].written >= latency(slot, isa::Unit::variable, true);
  }
  /// All others are as at the start of a block.
  const isa::RegisterSet& recorded() const { return recorded_; }

  /// A read that the original does not make in this place.
  void note_new_read(Slot slot) {
    if (slot < kUniformSlots)
      record(slot).held_until = std::max(uses_[slot].held_until, now + kReadBeforeSlowWrite);
  }
  void note_write(Slot slot, const Instruction& writer, Author author) {
    Use& use = record(slot);
    const bool is_ballot = writer.effects.pipe == isa::Pipe::vote && slot < kPredicateSlots;
    use.written = now;
    use.written_in_original = original_now;
    use.writer = writer.finishes_late ? isa::Unit::variable
                 : is_ballot          ? isa::Unit::alu
                                      : writer.effects.unit;
    // Where a guard is false, the result from the other pipe remains.
    if (author != Author::original || use.author != Author::other_pipe ||
        isa::is_unguarded(writer.word))
      use.author = author;
    if (author == Author::new_code && !writer.finishes_late)
      use.held_until = now + kWriteBeforeSlowWrite;
  }
  /// Of an original instruction that is not quick.
  void note_slow(const isa::Effects& effects);
  /// Joins another path through the same block.
  void merge(const Clock& other);

 private:
  struct Use {
    Cycle written = 0, written_in_original = 0, busy_until = 0, held_until = 0;
    isa::Unit writer = isa::Unit::control;  // also for a writer in an earlier block
    Author author = Author::original;
  };

  Use& record(Slot slot) {
    recorded_.insert_place(slot);
    return uses_[slot];
  }

  Cycle latency(Slot slot, isa::Unit reader, bool is_guard) const {
    using isa::Unit;
    const Unit writer = uses_[slot].writer;
    if (writer == Unit::variable) return 0;
    if (slot >= kPredicateSlots)
      return writer == Unit::alu && reader == Unit::alu && !is_guard ? kWithinPipe : kToGuard;
    if (!is_quick(writer) && writer != Unit::control) return reach_of(writer, slot);
    if (!is_quick(reader)) return to_slow_unit_;
    return share_pipe(writer, reader) ? kWithinPipe : kAcrossPipes;
  }

  const Cycle to_slow_unit_;
  BusyRegisters at_entry_;
  isa::RegisterSet recorded_;
  std::array<Use, kSlotCount> uses_{};
};

}  // namespace ffmafix::check
