#include "rewriter/backend/borrow.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"

namespace ffmafix::backend {
namespace {

using isa::Reg;
using isa::RegisterSet;

/// Lone operations need this many registers in turn to hide their latency. Spilling for more than
/// the one that is necessary pays only over a long run of them.
constexpr unsigned kRotation = 3;
constexpr std::size_t kLongRun = 96;

/// The candidates that stay unused longest: one, and more if they last a long run.
RegisterSet choose_victims(const Spiller& spiller, std::size_t at, RegisterSet candidates,
                           const analysis::Point& point) {
  const auto deadlines = spiller.deadlines(at);
  prefer(candidates, candidates - spiller.unsettled(at));
  RegisterSet victims;
  while (victims.general_count() < kRotation && !candidates.empty()) {
    const auto merit = [&](Reg reg) {
      const bool in_other_bank =
          !victims.empty() && (number(reg) + number(*victims.lowest_general())) % 2 != 0;
      const bool lasts = deadlines[number(reg)] >= at + kLongRun;
      return std::tuple(lasts, lasts && !point.flight.busy.contains(reg), lasts && in_other_bank,
                        deadlines[number(reg)]);
    };
    Reg best = *candidates.lowest_general();
    candidates.for_each_general([&](Reg reg) { best = merit(reg) > merit(best) ? reg : best; });
    if (!victims.empty() && !std::get<0>(merit(best))) break;
    victims.insert(best);
    candidates.erase(best);
  }
  return victims;
}

}  // namespace

RegisterSet Borrower::free(std::size_t at) const {
  return free_registers(block_.instructions[at], points_[at], count_) - spiller_.spilled(at);
}

RegisterSet Borrower::available(std::size_t at) const { return free(at) | spiller_.spilled(at); }

RegisterSet Borrower::obtainable(std::size_t at) const {
  const isa::Effects& effects = block_.instructions[at].effects;
  const RegisterSet predicates =
      RegisterSet::all_predicates() - points_[at].unwaitable - effects.reads - effects.writes;
  return available(at) | predicates | spiller_.candidates(at, points_[at].existing(count_));
}

std::optional<Assignment> Borrower::find(std::size_t at, Demand demand,
                                         const RegisterSet& except) const {
  const RegisterSet ready = available(at) - except, all = obtainable(at) - except;
  RegisterSet predicates = all & RegisterSet::all_predicates();
  for (const RegisterSet& better : {predicates - points_[at].flight_at_issue.busy, ready}) {
    if (predicate_count(better) >= demand.predicates)
      predicates = better & RegisterSet::all_predicates();
  }
  if (auto without_spills = assign(ready | predicates, demand)) return without_spills;
  auto merit = spiller_.deadlines(at);
  constexpr std::size_t kBeyondAnyDeadline = 1 << 30;
  spiller_.unsettled(at).for_each_general([&](Reg reg) { merit[number(reg)] = 0; });
  ready.for_each_general([&](Reg reg) { merit[number(reg)] = kBeyondAnyDeadline; });
  return assign_by_merit((all & RegisterSet::all_general()) | predicates, demand, merit);
}

RegisterSet Borrower::extend(std::size_t at, RegisterSet registers, unsigned count,
                             std::optional<std::size_t> until) const {
  registers |= available(at) & RegisterSet::all_general();
  if (!until || registers.general_count() >= count) return registers;
  const auto deadlines = spiller_.deadlines(at);
  RegisterSet candidates =
      spiller_.candidates(at, points_[at].existing(count_)) - registers - points_[at].flight.busy;
  while (registers.general_count() < count && !candidates.empty()) {
    const auto best = Reg(assign_by_merit(candidates, {.singles = 1}, deadlines)->general.front());
    if (deadlines[number(best)] <= *until) break;
    registers.insert(best);
    candidates.erase(best);
  }
  return registers;
}

bool Borrower::borrow(std::size_t at, RegisterSet registers) {
  const RegisterSet predicates = (registers & RegisterSet::all_predicates()) - free(at);
  if (!predicates.empty()) {
    const auto keepers = find(at, {.singles = predicate_count(predicates)}, registers);
    if (!keepers) return false;
    keep_predicates(at, predicates, *keepers);
    registers |= keepers->all();
  }
  spiller_.borrow(at, (registers & RegisterSet::all_general()) - free(at));
  return true;
}

bool Borrower::borrow_for_lone(std::size_t at, const rules::Fragment& fragment) {
  const analysis::Point& point = points_[at];
  RegisterSet wanted = spiller_.spilled(at);
  if (wanted.empty() && lone_registers(block_.instructions[at], point, count_, fragment).empty()) {
    wanted = choose_victims(spiller_, at, spiller_.candidates(at, point.existing(count_)), point);
    if (wanted.empty()) return false;
  }
  spiller_.borrow(at, wanted);
  return true;
}

/// A slow instruction may still use a predicate, so the copy pauses and waits first.
void Borrower::keep_predicates(std::size_t at, const RegisterSet& predicates,
                               const Assignment& keepers) {
  const analysis::Point& point = points_[at];
  std::vector<ir::Instruction>& before = saves_[at];
  add_pinned(before, arch_, isa::nop(), isa::kMaxStall,
             isa::kWaitMask.get(block_.instructions[at].word));
  if (predicates.intersects(point.flight_at_issue.busy)) {
    add_pinned(before, arch_, isa::nop(), isa::kMaxStall, point.busy_scoreboards);
    for (unsigned paused = 2 * isa::kMaxStall; paused < point.recent.cycles_left;
         paused += isa::kMaxStall)
      add_pinned(before, arch_, isa::nop(), isa::kMaxStall);
  }
  auto keeper = keepers.general.begin();
  predicates.for_each_place([&](unsigned place) {
    if (!point.live_after.contains_place(place)) return;  // a copy would make it live
    const auto predicate = isa::Pred(place - RegisterSet::kPredicates);
    const Reg reg{std::uint8_t(*keeper++)};
    add_pinned(before, arch_,
               isa::select(reg, Reg::zero, isa::Source::immediate(1U), !isa::Condition(predicate)),
               isa::kCrossPipeLatency);
    add_pinned(restores_[at + 1], arch_, isa::test_bits(predicate, reg, 1), isa::kGuardLatency);
  });
}

bool Borrower::finish() {
  Spiller::Insertions all = std::move(restores_);
  for (const Spiller::Insertions& later : {spiller_.finish(), saves_}) {
    for (const auto& [at, code] : later) all[at].insert(all[at].end(), code.begin(), code.end());
  }
  if (all.empty()) return false;
  std::vector<ir::Instruction> output;
  auto copied = block_.instructions.begin();
  for (const auto& [at, code] : all) {
    const auto position = block_.instructions.begin() + std::ptrdiff_t(at);
    output.insert(output.end(), std::exchange(copied, position), position);
    output.insert(output.end(), code.begin(), code.end());
  }
  output.insert(output.end(), copied, block_.instructions.end());
  block_.instructions = std::move(output);
  return true;
}

}  // namespace ffmafix::backend
