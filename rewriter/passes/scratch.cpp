#include "rewriter/passes/scratch.hpp"

namespace ffmafix::passes {
namespace {

using isa::Reg;
using isa::RegisterSet;

/// Fills the demand from `pool`, each time with the register or pair of the highest merit, and of
/// those the lowest.
template <class Merit>
std::optional<Assignment> pick(RegisterSet pool, Demand demand, Merit merit) {
  Assignment chosen;
  for (unsigned i = 0; i < demand.pairs + demand.singles; ++i) {
    const unsigned width = i < demand.pairs ? 2 : 1;
    std::optional<std::pair<std::size_t, Reg>> best;
    pool.for_each_general([&](Reg reg) {
      const Reg last = Reg(number(reg) + width - 1);
      if (number(reg) % width != 0 || !pool.contains(last)) return;
      const std::size_t value = merit(reg) + merit(last);
      if (!best || value > best->first) best = {value, reg};
    });
    if (!best) return std::nullopt;
    for (unsigned part = 0; part < width; ++part) {
      pool.erase(chosen.emplace_back(Reg(number(best->second) + part)));
    }
  }
  return chosen;
}

}  // namespace

RegisterSet set_of(const Assignment& registers) {
  RegisterSet set;
  for (const Reg reg : registers) set.insert(reg);
  return set;
}

std::optional<Assignment> assign(RegisterSet available, Demand demand) {
  Assignment chosen;
  const std::size_t in_pairs = 2 * demand.pairs, count = in_pairs + demand.singles;
  chosen.reserve(count);
  for (unsigned low = 0; chosen.size() < in_pairs; low += 2) {
    if (low >= number(Reg::zero)) return std::nullopt;
    if (!available.contains(Reg(low)) || !available.contains(Reg(low + 1))) continue;
    chosen.insert(chosen.end(), {Reg(low), Reg(low + 1)});
  }
  available -= set_of(chosen);
  while (chosen.size() < count) {
    const std::optional<Reg> lowest = available.lowest_general();
    if (!lowest) return std::nullopt;
    available.erase(chosen.emplace_back(*lowest));
  }
  return chosen;
}

RegisterSet free_registers(const ir::Instruction& instruction, const analysis::Point& point,
                           unsigned count) {
  return (point.existing(count) | RegisterSet::all_predicates()) - point.live_after -
         point.flight_at_issue.busy - instruction.effects.reads - instruction.effects.writes;
}

Scratch::Scratch(Spiller& spiller, std::size_t at, const ir::Instruction& instruction,
                 const analysis::Point& point, unsigned count)
    : spiller_(spiller),
      at_(at),
      free_(free_registers(instruction, point, count) - spiller.spilled(at)),
      available_(free_ | spiller.spilled(at)),
      spillable_(spiller.candidates(at, point.existing(count)) - available_) {}

std::optional<Assignment> Scratch::find(Demand demand) const {
  if (auto without_spills = assign(available_, demand)) return without_spills;
  const auto deadlines = spiller_.deadlines(at_);
  constexpr std::size_t kBeyondAnyDeadline = 1 << 30;
  return pick(obtainable(), demand, [&](Reg reg) {
    if (available_.contains(reg)) return kBeyondAnyDeadline;
    return spiller_.unsettled(at_).contains(reg) ? 0 : deadlines[number(reg)];
  });
}

void Scratch::claim(const RegisterSet& registers) {
  spiller_.borrow(at_, registers - free_);
  available_ -= registers;
  spillable_ -= registers;
}

}  // namespace ffmafix::passes
