#include "rewriter/backend/room.hpp"

#include "rewriter/backend/borrow.hpp"

namespace ffmafix::backend {
namespace {

using analysis::Point;
using isa::RegisterSet;

/// Beyond this many routines a site spills to reach one, rather than get its own.
constexpr std::size_t kMostRoutines = 8;

/// A routine also takes a pair for its return address, and a register for each argument.
Demand demand_of(const rules::Fragment& fragment) {
  if (!fragment.called()) return in_order(fragment).demand;
  Demand demand = in_order(*fragment.called()->routine).demand;
  demand.pairs += 1;
  demand.singles += fragment.results().size();
  return demand;
}

/// With a few more, a routine can leave its written order to hide latencies.
std::optional<Assignment> assign_generously(const RegisterSet& free, Demand demand) {
  constexpr unsigned kMostSpare = 4;
  demand.singles +=
      std::min(free.general_count() - std::min(free.general_count(), demand.general()), kMostSpare);
  demand.predicates += predicate_count(free) > demand.predicates ? 1 : 0;
  return assign(free, demand);
}

struct Need {
  ir::BlockIndex block;
  std::size_t index;
  Site* site;
  std::optional<Demand> demand;  ///< nothing for a lone fragment
};

bool is_call(const Need& need) { return need.site->fragment->called().has_value(); }

bool is_pipelined(const Need& need) { return need.site->fragment->is_pipelined(); }

unsigned wanted_by(const Need& pipelined) {
  return pipelined.demand->general() + pipelined.site->fragment->shared_registers();
}

class RoomMaker {
 public:
  RoomMaker(ir::Function& function, Sites& sites)
      : function_(function), sites_(sites), use_(function) {
    find_points();
    std::map<const rules::Fragment*, Demand> of_routines;
    for (ir::BlockIndex block = 0; block < points_.size(); ++block) {
      for (std::size_t index = 0; index < points_[block].size(); ++index) {
        Site* site = sites.of(function.blocks[block].instructions[index]);
        if (site == nullptr || site->fragment == nullptr) continue;
        Need& need = needs_.emplace_back(Need{block, index, site});
        if (const auto& call = site->fragment->called()) {
          const auto [known, is_new] = of_routines.try_emplace(call->routine.get());
          if (is_new) known->second = demand_of(*site->fragment);
          need.demand = known->second;
        } else if (!is_lone(*site->fragment)) {
          need.demand = demand_of(*site->fragment);
        }
      }
    }
  }

  Result<Room> run() {
    SpillArea area(function_, sites_);
    const bool all_fit = choose_count();
    const bool is_done = all_fit && std::ranges::all_of(needs_, [&](const Need& need) {
                           return !is_call(need) && !is_pipelined(need) &&
                                  (!need.demand || assign(free_at(need), *need.demand));
                         });
    if (!is_done &&
        std::ranges::any_of(needs_, [&](const Need& need) { return is_crowded(need); })) {
      make_all_accesses_waitable(function_, area.scoreboard());
      analyse_again();
    }
    if (!is_done) FFMAFIX_CHECK(borrow_all(area));
    return Room{count_, area.scoreboard(), std::move(points_)};
  }

 private:
  void analyse_again() {
    use_.update_in_flight(function_);
    find_points();
  }

  void find_points() {
    points_.assign(function_.blocks.size(), {});
    for (ir::BlockIndex i = 0; i < points_.size(); ++i) {
      if (sites_.has_any(function_.blocks[i])) points_[i] = use_.points(i, function_.blocks[i]);
    }
  }

  const ir::Instruction& instruction_of(const Need& need) const {
    return function_.blocks[need.block].instructions[need.index];
  }
  const Point& point_of(const Need& need) const { return points_[need.block][need.index]; }
  RegisterSet free_at(const Need& need) const {
    return free_registers(instruction_of(need), point_of(need), count_);
  }

  /// Each predicate that is short takes a register.
  bool fits(const Need& need) const {
    if (!need.demand) {
      return !lone_registers(instruction_of(need), point_of(need), count_, *need.site->fragment)
                  .empty();
    }
    const RegisterSet free = free_at(need);
    const unsigned kept =
        need.demand->predicates - std::min(need.demand->predicates, predicate_count(free));
    return assign(free, {need.demand->pairs, need.demand->singles + kept}).has_value();
  }

  /// Fewer resident warps are accepted only where the other choice is a spill.
  bool choose_count() {
    const analysis::RegisterLimits limits = analysis::register_limits(function_);
    count_ = limits.free_of_cost;
    for (const Need& need : needs_) {
      const unsigned most = limits.with_more(need.demand ? need.demand->general() : 1);
      while (count_ < most && !fits(need))
        count_ = limits.with_more(count_ - limits.free_of_cost + 1);
    }
    raise_count_for_shared(limits);
    // One routine should serve all calls.
    if (const auto call = std::ranges::find_if(needs_, is_call); call != needs_.end()) {
      const Demand demand{call->demand->pairs, call->demand->singles};
      while (count_ < limits.with_more(demand.general()) && !assign(free_at_all_calls(), demand))
        count_ = limits.with_more(count_ - limits.free_of_cost + 1);
    }
    return std::ranges::all_of(needs_, [&](const Need& need) { return fits(need); });
  }

  /// Shared values take the registers that cost no warp. For a run of sites, which would spill
  /// otherwise, they also take warps beyond those that hide a shuffle's latency.
  void raise_count_for_shared(const analysis::RegisterLimits& limits) {
    constexpr unsigned kEnoughWarps = 4;
    const auto warps = [&](unsigned count) {
      return analysis::resident_warps(function_.arch, count);
    };
    for (const Need& need : needs_) {
      if (!is_pipelined(need)) continue;
      const unsigned fewest = std::min(warps(count_), end_of_run(need) ? kEnoughWarps : ~0U);
      while (count_ < limits.largest && warps(count_ + 1) >= fewest &&
             free_at(need).general_count() < wanted_by(need))
        ++count_;
    }
  }

  RegisterSet free_at_all_calls() const {
    RegisterSet free = RegisterSet::everything();
    for (const Need& need : needs_) {
      if (is_call(need)) free &= free_at(need);
    }
    return free;
  }

  /// Whether even spills would not do, since too much is in flight that no wait would free.
  bool is_crowded(const Need& need) const {
    if (!need.demand) return false;
    const isa::Effects& effects = instruction_of(need).effects;
    const Point& point = point_of(need);
    const RegisterSet reachable = (point.existing(count_) | RegisterSet::all_predicates()) -
                                  point.unwaitable - effects.reads - effects.writes;
    Demand demand = *need.demand;
    demand.singles += demand.predicates;
    return !assign(reachable, demand);
  }

  Status borrow_all(SpillArea& area) {
    free_at_all_calls_ = free_at_all_calls();
    bool has_inserted = false;
    for (auto need = needs_.begin(); need != needs_.end();) {
      const ir::BlockIndex block = need->block;
      Borrower borrower(area, function_.blocks[block], points_[block], count_);
      for (; need != needs_.end() && need->block == block; ++need) {
        if (!borrow(borrower, *need)) return area.no_register(instruction_of(*need));
      }
      has_inserted = borrower.finish() || has_inserted;
    }
    area.finish(function_);
    if (has_inserted) analyse_again();
    return {};
  }

  bool borrow(Borrower& borrower, const Need& need) {
    Site& site = *need.site;
    if (!need.demand) return borrower.borrow_for_lone(need.index, *site.fragment);
    Demand demand = *need.demand;
    if (site.fragment->called()) {
      site.routine = find_routine(borrower, need);
      if (site.routine != nullptr)
        return borrower.borrow(need.index, site.routine->registers.all());
      sites_.inline_call(site);
      demand = demand_of(*site.fragment);
    }
    const std::optional<Assignment> registers = borrower.find(need.index, demand);
    if (!registers) return false;
    return borrower.borrow(need.index, is_pipelined(need)
                                           ? borrower.extend(need.index, registers->all(),
                                                             wanted_by(need), end_of_run(need))
                                           : registers->all());
  }

  /// A register for shared values pays for its spill if it serves the sites up to this one.
  std::optional<std::size_t> end_of_run(const Need& first) const {
    constexpr unsigned kShortestRun = 6;
    unsigned run = 0;
    for (const Need& need : std::span(needs_).subspan(&first - needs_.data())) {
      if (need.block != first.block) break;
      if (is_pipelined(need) && ++run == kShortestRun) return need.index;
    }
    return std::nullopt;
  }

  /// An existing routine that needs no spill, else a new one, else one that spills can reach.
  Routine* find_routine(const Borrower& borrower, const Need& need) {
    const rules::Fragment& caller = *need.site->fragment;
    const auto existing_within = [&](const RegisterSet& usable) -> Routine* {
      for (Routine& routine : sites_.routines) {
        if (routine.fragment == caller.called()->routine &&
            (routine.registers.all() - usable).empty())
          return &routine;
      }
      return nullptr;
    };
    const RegisterSet available = borrower.available(need.index);
    const RegisterSet obtainable = borrower.obtainable(need.index);
    const RegisterSet predicates = obtainable & RegisterSet::all_predicates();
    if (Routine* routine = existing_within(available | predicates)) return routine;
    auto registers = assign_generously(free_at_all_calls_ & available, *need.demand);
    if (!registers && (sites_.routines.size() >= kMostRoutines ||
                       !assign(available | predicates, *need.demand))) {
      if (Routine* routine = existing_within(obtainable)) return routine;
    }
    if (!registers) {
      Demand demand = *need.demand;
      demand.predicates += predicate_count(free_at_all_calls_) > demand.predicates ? 1 : 0;
      registers = borrower.find(need.index, demand);
    }
    if (!registers ||
        (obtainable - registers->all()).general_count() < registers->predicates.size())
      return nullptr;
    return &sites_.routines.emplace_back(Routine{caller.called()->routine, std::move(*registers),
                                                 caller.results().size(), function_.new_label()});
  }

  ir::Function& function_;
  Sites& sites_;
  analysis::RegisterUse use_;
  std::vector<std::vector<Point>> points_;
  std::vector<Need> needs_;
  unsigned count_ = 0;
  RegisterSet free_at_all_calls_;
};

}  // namespace

Result<Room> make_room(ir::Function& function, Sites& sites) {
  return RoomMaker(function, sites).run();
}

}  // namespace ffmafix::backend
