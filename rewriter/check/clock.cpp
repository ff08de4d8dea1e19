#include "rewriter/check/clock.hpp"

#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::check {

using isa::RegisterSet;
using isa::Unit;

bool BusyRegisters::merge(const BusyRegisters& other) {
  if (other.cycles <= 0 || (other.cycles <= cycles && registers.includes(other.registers)))
    return false;
  registers |= other.registers;
  cycles = std::max(cycles, other.cycles);
  return true;
}

Clock::Clock(isa::Arch arch)
    : to_slow_unit_(isa::facts_of(arch).latencies == isa::Latencies::volta ? kToSlowUnitBeforeAmpere
                                                                           : kToSlowUnit) {}

Clock& Clock::operator=(const Clock& other) {
  if (this == &other) return *this;
  for_each_slot(recorded_ | other.recorded_, [&](Slot slot) { uses_[slot] = other.uses_[slot]; });
  now = other.now;
  original_now = other.original_now;
  at_entry_ = other.at_entry_;
  recorded_ = other.recorded_;
  return *this;
}

void Clock::start_block(const BusyRegisters& at_entry) {
  for_each_slot(recorded_, [&](Slot slot) { uses_[slot] = {}; });
  now = original_now = 0;
  at_entry_ = at_entry;
  recorded_ = at_entry.registers;
  for_each_slot(recorded_, [&](Slot slot) { uses_[slot].busy_until = at_entry.cycles; });
}

bool Clock::is_as_old_as_in_original(Slot slot, const Instruction& reader, Unit witness,
                                     Cycle ahead) const {
  const Use& use = uses_[slot];
  const Unit unit = reader.effects.unit;
  const Cycle needed = !is_quick(unit)             ? kToSlowUnitBeforeAmpere
                       : share_pipe(unit, witness) ? kWithinPipe
                                                   : kAcrossPipes;
  const Cycle margin = needed - kWithinPipe;
  return use.author == Author::original &&
         now - use.written >= original_now + ahead - use.written_in_original + margin;
}

bool Clock::has_time_to_cross_pipes(Slot slot) const {
  const Use& use = uses_[slot];
  return now - use.written >= original_now - use.written_in_original + kAcrossPipes - kWithinPipe;
}

void Clock::note_slow(const isa::Effects& effects) {
  if (effects.unit == Unit::control) return;
  RegisterSet touched = RegisterSet::all_general();
  (touched &= effects.reads) |= effects.writes;
  recorded_ |= touched;
  for_each_slot(touched, [&](Slot slot) {
    uses_[slot].busy_until = std::max(uses_[slot].busy_until, now + reach_of(effects.unit, slot));
  });
}

void Clock::merge(const Clock& other) {
  const Cycle shift = now - other.now;
  // If the other path is the quicker, all that it has not written is younger on it too.
  recorded_ |= shift > 0 ? RegisterSet::everything() : other.recorded_;
  for_each_slot(recorded_, [&](Slot slot) {
    Use& use = uses_[slot];
    const Use& theirs = other.uses_[slot];
    if (theirs.written + shift > use.written) {
      use = {theirs.written + shift, theirs.written_in_original,
             use.busy_until,         use.held_until,
             theirs.writer,          theirs.author};
    }
    use.busy_until = std::max(use.busy_until, theirs.busy_until + shift);
    use.held_until = std::max(use.held_until, theirs.held_until + shift);
  });
}

}  // namespace ffmafix::check
