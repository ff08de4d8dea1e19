#include "rewriter/isa/decode.hpp"

#include <algorithm>

#include "rewriter/isa/table.hpp"

namespace ffmafix::isa {
namespace {

/// A run never wraps around, and one that starts at RZ names no register however wide it is.
template <class Name>
void insert_run(RegisterSet& set, unsigned first, unsigned count, Name none) {
  for (unsigned i = first; i < std::min(first + count, unsigned(none)); ++i) set.insert(Name(i));
}

template <class Name>
void insert_masked(RegisterSet& set, unsigned mask) {
  for (; mask != 0; mask &= mask - 1) set.insert(Name(std::countr_zero(mask)));
}

void insert(RegisterSet& set, NumberKind file, unsigned first, unsigned count) {
  switch (file) {
    case NumberKind::reg: return insert_run(set, first, count, Reg::zero);
    case NumberKind::uniform_reg: return insert_run(set, first, count, UniformReg::zero);
    case NumberKind::pred: return insert_run(set, first, count, Pred::always);
    case NumberKind::uniform_pred: return insert_run(set, first, count, UniformPred::always);
    case NumberKind::pred_mask: return insert_masked<Pred>(set, first);
    case NumberKind::uniform_pred_mask: return insert_masked<UniformPred>(set, first);
    default: assert(false);
  }
}

/// Some chips run FP16 and R2UR with a variable latency, which shows in ptxas's scoreboards.
Unit unit_as_scheduled(Unit unit, Word word) {
  return sets_scoreboard(word) && (unit == Unit::fixed || unit == Unit::uniform) ? Unit::variable
                                                                                 : unit;
}

}  // namespace

std::optional<Effects> decode_effects(Arch arch, Word word) {
  const Form* form = find_form(arch, word);
  if (form == nullptr) return std::nullopt;
  Effects effects{form->opcode, unit_as_scheduled(form->unit, word), form->pipe};
  insert(effects.reads, form->has_uniform_guard ? NumberKind::uniform_pred : NumberKind::pred,
         kGuard.get(word), 1);
  for (const Use& use : form->uses) {
    const std::optional<unsigned> count = use.count.get(word);
    if (!count) return std::nullopt;
    insert(use.is_write ? effects.writes : effects.reads, use.first.kind, use.first.get(word),
           *count);
  }
  const auto is_partial = [&](const Lookup& partial) { return partial.get(word) != 0U; };
  effects.writes_partly = std::ranges::any_of(form->partial, is_partial);
  return effects;
}

}  // namespace ffmafix::isa
