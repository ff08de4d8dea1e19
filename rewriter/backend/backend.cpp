#include "rewriter/backend/backend.hpp"

#include "rewriter/backend/drain.hpp"
#include "rewriter/backend/dump.hpp"
#include "rewriter/backend/room.hpp"
#include "rewriter/backend/routine.hpp"

namespace ffmafix::backend {
namespace {

Status schedule_blocks(ir::Function& function, Sites& sites, Room room, const Dump& dump) {
  Layout layout;
  const Surroundings surroundings{function, room.scoreboard, layout.out_of_line()};
  const std::size_t closing = ir::closing_block(function);
  const isa::RegisterSet counted = ir::counted_registers(function);
  std::vector<const Site*> sites_of_block;
  for (std::size_t index = 0; index < function.blocks.size(); ++index) {
    ir::Block block = std::move(function.blocks[index]);
    const std::vector<analysis::Point> points = std::move(room.points[index]);
    if (index == closing || function.subroutines.contains(block.label)) layout.place_out_of_line();
    if (points.empty()) {
      layout.add(std::move(block));
      continue;
    }
    sites_of_block.clear();
    for (const ir::Instruction& instruction : block.instructions) {
      const Site* site = sites_of_block.emplace_back(sites.of(instruction));
      if (site != nullptr && site->routine != nullptr && !site->routine->result)
        FFMAFIX_CHECK(write_routine(*site->routine, surroundings));
    }
    const Steps graph = share(block.instructions, sites_of_block);
    if (dump) dump("share", text_of(function.arch, graph));
    const BlockView view{function.arch, block.instructions, points, room.count, counted};
    FFMAFIX_TRY(Code code, schedule(view, graph, surroundings));
    code.label = block.label;
    layout.add(std::move(code), std::move(block.table));
  }
  std::optional<std::vector<ir::Block>> blocks = layout.finish();
  if (!blocks)
    return fail("its code runs past the end of its section", "build or copy the file again");
  function.blocks = std::move(*blocks);
  return {};
}

}  // namespace

Status apply(const rules::Plan& plan, ir::Function& function, const Dump& dump) {
  const bool drains = is_unscheduled(function);
  const std::set<ir::Origin> draining_products = find_draining_products(function);
  Sites sites(function, plan);
  FFMAFIX_TRY(Room room, make_room(function, sites));
  if (dump) dump("room", text_of(function));
  FFMAFIX_CHECK(schedule_blocks(function, sites, std::move(room), dump));
  if (dump) dump("schedule", text_of(function));
  if (!draining_products.empty()) drain_replacements(function, draining_products);
  if (!drains) return {};
  drain_new_code(function);
  if (dump) dump("drain", text_of(function));
  return {};
}

}  // namespace ffmafix::backend
