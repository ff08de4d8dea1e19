#include "rewriter/passes/split_ffma.hpp"

#include "rewriter/passes/register_preference.hpp"
#include "rewriter/passes/schedule_products.hpp"
#include "rewriter/passes/spill.hpp"

namespace ffmafix::passes {
namespace {

using analysis::Point;
using ir::BlockIndex;
using isa::Reg;
using isa::RegisterSet;

/// Products need this many registers in turn to hide their latency. Spilling for more than the one
/// that is necessary pays only over a long run of them.
constexpr unsigned kRotation = 3;
constexpr std::size_t kLongRun = 96;

struct BlockPlan {
  BlockIndex index;
  std::vector<Point> points;
};

std::vector<BlockPlan> plan_blocks(const ir::Function& function, const Selection& selected) {
  const analysis::RegisterUse use(function);
  std::vector<BlockPlan> plans;
  for (BlockIndex i = 0; i < function.blocks.size(); ++i) {
    if (selects_any(selected, function.blocks[i]))
      plans.push_back({i, use.points(i, function.blocks[i])});
  }
  return plans;
}

bool every_product_fits(const ir::Function& function, const std::vector<BlockPlan>& plans,
                        const Selection& selected, unsigned count) {
  for (const BlockPlan& plan : plans) {
    const auto& instructions = function.blocks[plan.index].instructions;
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      if (selected(instructions[i]) &&
          product_registers(instructions[i], plan.points[i], count).empty()) {
        return false;
      }
    }
  }
  return true;
}

/// Adds to `wanted` the candidates that stay unused longest: one, and more if they last a long run.
void choose_victims(const Spiller& spiller, std::size_t at, RegisterSet candidates,
                    const Point& point, RegisterSet& wanted) {
  const auto deadlines = spiller.deadlines(at);
  prefer(candidates, candidates - spiller.unsettled(at));
  while (wanted.general_count() < kRotation && !candidates.empty()) {
    const auto merit = [&](Reg reg) {
      const bool in_other_bank =
          !wanted.empty() && (number(reg) + number(*wanted.lowest_general())) % 2 != 0;
      const bool lasts = deadlines[number(reg)] >= at + kLongRun;
      return std::tuple(lasts, lasts && !point.flight.busy.contains(reg), lasts && in_other_bank,
                        deadlines[number(reg)]);
    };
    Reg best = *candidates.lowest_general();
    candidates.for_each_general([&](Reg reg) { best = merit(reg) > merit(best) ? reg : best; });
    if (!wanted.empty() && !std::get<0>(merit(best))) return;
    wanted.insert(best);
    candidates.erase(best);
  }
}

Status spill_for_products(SpillArea& area, ir::Block& block, const std::vector<Point>& points,
                          const Selection& selected, unsigned count) {
  Spiller spiller(area, block, points);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const ir::Instruction& ffma = block.instructions[i];
    if (!selected(ffma)) continue;
    RegisterSet wanted = spiller.spilled(i);
    if (wanted.empty() && product_registers(ffma, points[i], count).empty()) {
      choose_victims(spiller, i, spiller.candidates(i, points[i].existing(count)), points[i],
                     wanted);
      if (wanted.empty()) return area.no_register(ffma);
    }
    spiller.borrow(i, wanted);
  }
  const Spiller::Insertions insertions = spiller.finish();
  for (auto it = insertions.rbegin(); it != insertions.rend(); ++it) {
    const auto position = block.instructions.begin() + std::ptrdiff_t(it->first);
    block.instructions.insert(position, it->second.begin(), it->second.end());
  }
  return {};
}

}  // namespace

Status split_ffma(ir::Function& function, const Selection& selected) {
  std::vector<BlockPlan> plans = plan_blocks(function, selected);
  const analysis::RegisterLimits limits = analysis::register_limits(function);
  unsigned count = limits.free_of_cost;
  bool fits = every_product_fits(function, plans, selected, count);
  // Fewer resident warps are accepted only where the other choice is a spill.
  if (!fits && limits.next_step() > count) {
    count = limits.next_step();
    fits = every_product_fits(function, plans, selected, count);
  }
  if (!fits) {
    SpillArea area(function);
    for (const BlockPlan& plan : plans) {
      FFMAFIX_CHECK(
          spill_for_products(area, function.blocks[plan.index], plan.points, selected, count));
    }
    area.finish(function);
    // The spilled registers are now simply dead for a while.
    plans = plan_blocks(function, selected);
  }
  for (const BlockPlan& plan : plans) {
    FFMAFIX_CHECK(
        schedule_products(function, function.blocks[plan.index], plan.points, selected, count));
  }
  return {};
}

}  // namespace ffmafix::passes
