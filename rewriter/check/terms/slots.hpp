#pragma once

#include "rewriter/isa/registers.hpp"

namespace ffmafix::check {

/// One numbering of the registers of all four files, to index arrays with.
using Slot = unsigned;
inline constexpr Slot kUniformSlots = isa::RegisterSet::kUniform,
                      kPredicateSlots = isa::RegisterSet::kPredicates,
                      kSlotCount = isa::RegisterSet::kSize;
inline constexpr Slot kStackPointerSlot = 1;

constexpr isa::RegisterSet register_in(Slot slot) { return isa::RegisterSet::at_place(slot); }

template <class Visit>
void for_each_slot(const isa::RegisterSet& registers, Visit visit) {
  registers.for_each_place(visit);
}

}  // namespace ffmafix::check
