#pragma once

#include <string>

#include "rewriter/isa/registers.hpp"

namespace ffmafix::check {

/// One numbering of the registers of all four files, to index arrays with.
using Slot = unsigned;
inline constexpr Slot kUniformSlots = 256, kPredicateSlots = 320, kUniformPredicateSlots = 328,
                      kSlotCount = 336;
inline constexpr Slot kStackPointerSlot = 1;

constexpr isa::RegisterSet register_in(Slot slot) {
  using isa::RegisterSet;
  if (slot < kUniformSlots) return RegisterSet::of(isa::Reg(slot));
  if (slot < kPredicateSlots) return RegisterSet::of(isa::UniformReg(slot - kUniformSlots));
  if (slot < kUniformPredicateSlots) return RegisterSet::of(isa::Pred(slot - kPredicateSlots));
  return RegisterSet::of(isa::UniformPred(slot - kUniformPredicateSlots));
}

template <class Visit>
void for_each_slot(const isa::RegisterSet& registers, Visit visit) {
  const isa::RegisterSet general = isa::RegisterSet::all_general();
  const isa::RegisterSet uniform =
      isa::RegisterSet::everything() - general - isa::RegisterSet::all_predicates();
  registers.for_each_general([&](isa::Reg reg) { visit(Slot(reg)); });
  if ((registers - general).empty()) return;
  for (unsigned i = 0; i < number(isa::Pred::always); ++i) {
    if (registers.contains(isa::Pred(i))) visit(kPredicateSlots + i);
    if (registers.contains(isa::UniformPred(i))) visit(kUniformPredicateSlots + i);
  }
  if (!registers.intersects(uniform)) return;
  for (unsigned i = 0; i < unsigned(isa::UniformReg::zero); ++i) {
    if (registers.contains(isa::UniformReg(i))) visit(kUniformSlots + i);
  }
}

}  // namespace ffmafix::check
