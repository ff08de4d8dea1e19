#pragma once

#include <array>

#include "rewriter/check/flight.hpp"
#include "rewriter/check/terms/slots.hpp"

namespace ffmafix::check {

using Cycle = int;

/// A drain outlasts every fixed latency.
constexpr Cycle cycles_of(isa::Word word) {
  constexpr Cycle kDrain = 64;
  return isa::drains(word) ? kDrain : Cycle(isa::kStall.get(word));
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
  Clock(isa::Arch arch, const BusyRegisters& at_entry);

  Cycle now = 0;
  /// When the original issues its next instruction, by its own stalls.
  Cycle original_now = 0;

  /// Whether the last write of `slot` is far enough back for `reader`, by the latency tables.
  bool has_arrived(Slot slot, const Instruction& reader) const;
  /// Whether it is as far back as it is for a `witness` that is `ahead` cycles on in the original.
  bool is_as_old_as_in_original(Slot slot, const Instruction& reader, isa::Unit witness,
                                Cycle ahead) const;
  /// Whether the block has not written it, and no slow instruction before the block still may.
  bool is_untouched(Slot slot) const {
    return uses_[slot].writer == isa::Unit::control && uses_[slot].written == 0 && is_quiet(slot);
  }
  bool was_written_by_new_code(Slot slot) const { return uses_[slot].is_new; }
  bool was_written_by_slow_unit(Slot slot) const { return !is_quick(uses_[slot].writer); }
  /// Whether no slow instruction of fixed latency can still touch `slot`.
  bool is_quiet(Slot slot) const { return now >= uses_[slot].busy_until; }
  /// Whether new code is done with `slot`, so that a slow instruction may write it.
  bool is_released(Slot slot) const { return now >= uses_[slot].held_until; }
  /// Whether any instruction at all could read `slot`.
  bool is_settled(Slot slot) const;

  /// Notes results that come from another pipe than in the original, and so may take longer.
  void displace(const isa::RegisterSet& results) { displaced_ |= results; }
  /// Those of them that `reader` cannot have yet, and those that some reader could not.
  isa::RegisterSet displaced_too_late(const Instruction& reader) const;
  isa::RegisterSet displaced_unsettled() const;

  /// `new_reads` and `new_writes` are the accesses that the original does not make in this place.
  void issue(const Instruction& instruction, const isa::RegisterSet& new_reads,
             const isa::RegisterSet& new_writes);
  /// Joins another path through the same block.
  void merge(const Clock& other);
  BusyRegisters still_busy() const;

 private:
  struct Use {
    Cycle written = 0, written_in_original = 0, busy_until = 0, held_until = 0;
    isa::Unit writer = isa::Unit::control;  // also for a writer in an earlier block
    bool is_new = false;
  };

  Cycle latency(Slot slot, isa::Unit reader, bool is_guard) const;

  bool has_time_to_cross_pipes(Slot slot) const;

  isa::Arch arch_;
  isa::RegisterSet displaced_;
  BusyRegisters at_entry_;
  std::array<Use, kSlotCount> uses_{};
  isa::RegisterSet ever_busy_;  // all others are quiet
};

}  // namespace ffmafix::check
