#include "rewriter/check/clock.hpp"

#include <algorithm>

#include "rewriter/check/flight.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::check {
namespace {

using isa::RegisterSet;
using isa::Unit;

// The larger of what ptxas leaves and what Mesa's NAK tabulates.
constexpr Cycle kWithinPipe = 4, kAcrossPipes = 5, kToSlowUnit = 7, kToSlowUnitBeforeAmpere = 8;
constexpr Cycle kToGuard = 13, kFromFp64 = 12;
/// From a quick instruction's read, and from its write, to a slow one's write of that register.
constexpr Cycle kReadBeforeSlowWrite = 2, kWriteBeforeSlowWrite = 6;

/// How long an instruction may touch its registers, apart from what its scoreboards guard.
Cycle reach_of(Unit unit, Slot slot) {
  if (slot == kStackPointerSlot && unit == Unit::fixed) return kToSlowUnitBeforeAmpere;  // a VIADD
  if (unit == Unit::tensor || unit == Unit::warpgroup) return 32;
  return unit == Unit::variable  ? 2
         : unit == Unit::control ? 0
         : unit == Unit::fp64    ? kFromFp64
                                 : 13;
}

bool is_predicate(Slot slot) { return slot >= kPredicateSlots; }

}  // namespace

bool BusyRegisters::merge(const BusyRegisters& other) {
  const bool grew = other.cycles > cycles || !(other.registers - registers).empty();
  *this = {registers | other.registers, std::max(cycles, other.cycles)};
  return grew;
}

Clock::Clock(isa::Arch arch, const BusyRegisters& at_entry)
    : arch_(arch), at_entry_(at_entry), ever_busy_(at_entry.registers) {
  for_each_slot(at_entry.registers, [&](Slot slot) { uses_[slot].busy_until = at_entry.cycles; });
}

Cycle Clock::latency(Slot slot, Unit reader, bool is_guard) const {
  const Unit writer = uses_[slot].writer;
  if (writer == Unit::variable) return 0;
  if (is_predicate(slot))
    return writer == Unit::alu && reader == Unit::alu && !is_guard ? kWithinPipe : kToGuard;
  if (!is_quick(writer) && writer != Unit::control) return reach_of(writer, slot);
  if (!is_quick(reader))
    return isa::facts_of(arch_).latencies == isa::Latencies::volta ? kToSlowUnitBeforeAmpere
                                                                   : kToSlowUnit;
  return is_quick(writer) && (writer == Unit::alu) == (reader == Unit::alu) ? kWithinPipe
                                                                            : kAcrossPipes;
}

bool Clock::has_arrived(Slot slot, const Instruction& reader) const {
  const Use& use = uses_[slot];
  const bool may_be_late = use.writer == Unit::control && now < at_entry_.cycles &&
                           at_entry_.registers.contains_place(slot);
  const bool is_guard = slot == kPredicateSlots + isa::kGuard.get(reader.word);
  return now - use.written >= latency(slot, reader.effects.unit, is_guard) && !may_be_late;
}

bool Clock::is_as_old_as_in_original(Slot slot, const Instruction& reader, Unit witness,
                                     Cycle ahead) const {
  const Use& use = uses_[slot];
  const Unit unit = reader.effects.unit;
  const Cycle needed = !is_quick(unit)             ? kToSlowUnitBeforeAmpere
                       : share_pipe(unit, witness) ? kWithinPipe
                                                   : kAcrossPipes;
  const Cycle margin = needed - kWithinPipe;
  return !use.is_new && !displaced_.contains_place(slot) &&
         now - use.written >= original_now + ahead - use.written_in_original + margin;
}

bool Clock::is_settled(Slot slot) const {
  return now - uses_[slot].written >= latency(slot, Unit::variable, true);
}

bool Clock::has_time_to_cross_pipes(Slot slot) const {
  const Use& use = uses_[slot];
  return now - use.written >= original_now - use.written_in_original + kAcrossPipes - kWithinPipe;
}

RegisterSet Clock::displaced_too_late(const Instruction& reader) const {
  RegisterSet late;
  for_each_slot(displaced_ & reader.effects.reads, [&](Slot slot) {
    if (!has_arrived(slot, reader) && !has_time_to_cross_pipes(slot)) late |= register_in(slot);
  });
  return late;
}

RegisterSet Clock::displaced_unsettled() const {
  RegisterSet late;
  for_each_slot(displaced_, [&](Slot slot) {
    if (!is_settled(slot) && !has_time_to_cross_pipes(slot)) late |= register_in(slot);
  });
  return late;
}

void Clock::issue(const Instruction& instruction, const RegisterSet& new_reads,
                  const RegisterSet& new_writes) {
  const isa::Effects& effects = instruction.effects;
  const bool is_late = finishes_late(arch_, instruction);
  if (isa::is_unguarded(instruction.word)) displaced_ -= effects.writes;
  for_each_slot(effects.writes, [&](Slot slot) {
    Use& use = uses_[slot];
    const bool is_ballot = effects.pipe == isa::Pipe::vote && !is_predicate(slot);
    const Unit writer = is_late ? Unit::variable : is_ballot ? Unit::alu : effects.unit;
    use = {now, original_now, use.busy_until, use.held_until, writer, false};
  });
  for_each_slot(new_writes, [&](Slot slot) {
    uses_[slot].is_new = true;
    if (!is_late) uses_[slot].held_until = now + kWriteBeforeSlowWrite;
  });
  for_each_slot(new_reads & RegisterSet::all_general(), [&](Slot slot) {
    uses_[slot].held_until = std::max(uses_[slot].held_until, now + kReadBeforeSlowWrite);
  });
  if (is_quick(effects.unit) || !new_reads.empty()) return;
  const RegisterSet touched = effects.writes | (effects.reads & RegisterSet::all_general());
  ever_busy_ |= touched;
  for_each_slot(touched, [&](Slot slot) {
    uses_[slot].busy_until = std::max(uses_[slot].busy_until, now + reach_of(effects.unit, slot));
  });
}

void Clock::merge(const Clock& other) {
  const Cycle shift = now - other.now;
  ever_busy_ |= other.ever_busy_;
  displaced_ |= other.displaced_;
  for (Slot slot = 0; slot < kSlotCount; ++slot) {
    Use &use = uses_[slot], theirs = other.uses_[slot];
    if (theirs.written + shift > use.written) {
      use = {theirs.written + shift, theirs.written_in_original,
             use.busy_until,         use.held_until,
             theirs.writer,          theirs.is_new};
    }
    use.busy_until = std::max(use.busy_until, theirs.busy_until + shift);
    use.held_until = std::max(use.held_until, theirs.held_until + shift);
  }
}

BusyRegisters Clock::still_busy() const {
  BusyRegisters left;
  for_each_slot(ever_busy_, [&](Slot slot) {
    if (!is_quiet(slot)) left.merge({register_in(slot), uses_[slot].busy_until - now});
  });
  return left;
}

}  // namespace ffmafix::check
