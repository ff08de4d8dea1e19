#include "rewriter/passes/replace_dp4a.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/passes/expand.hpp"
#include "rewriter/passes/schedule_dot_products.hpp"

namespace ffmafix::passes {
namespace {

using namespace isa;

bool is_dot_product(const ir::Instruction& instruction) { return is_dp4a(instruction.word); }

/// For a DP4A that the scheduler has left: one under a guard, or one that needs a spill.
std::optional<Sequence> replace_alone(Site& site) {
  const ir::Instruction& original = site.instruction();
  DotProduct product = decode_dp4a(original.word);
  const bool copies_b = original.relocated_as.has_value();
  const auto registers = site.scratch.find({.singles = copies_b ? 3U : 2U});
  if (!registers) return std::nullopt;
  site.scratch.claim(set_of(*registers));

  Sequence code = site.new_sequence();
  if (copies_b) {
    code.add(mov(registers->back(), product.b.source)).relocated_as = original.relocated_as;
    product.b.source = registers->back();
  }
  const Reg low = (*registers)[0], high = (*registers)[1];
  code.add(widen_bytes(low, product.a.source.reg(), product.a.is_signed, Half::low));
  code.add(widen_bytes(high, product.a.source.reg(), product.a.is_signed, Half::high));
  code.add(dp2a(product, Half::low, low, low, product.c));
  code.add(guarded(dp2a(product, Half::high, product.dest, high, low), guard_of(original.word)));
  return code;
}

/// Fewer resident warps are accepted only where the other choice may be a spill.
unsigned register_count_for(const ir::Function& function, const analysis::RegisterUse& use) {
  const analysis::RegisterLimits limits = analysis::register_limits(function);
  constexpr unsigned kUsualDemand = 2;
  bool fits = true;
  for_each_selected(function, use, is_dot_product,
                    [&](const ir::Instruction& dp4a, const analysis::Point& point) {
                      fits = fits &&
                             free_registers(dp4a, point, limits.free_of_cost).general_count() >=
                                 kUsualDemand;
                    });
  return fits ? limits.free_of_cost : limits.next_step();
}

}  // namespace

Status replace_dp4a(ir::Function& function) {
  const analysis::RegisterUse use(function);
  const unsigned count = register_count_for(function, use);
  bool any_left = false;
  for (ir::BlockIndex index = 0; index < function.blocks.size(); ++index) {
    ir::Block& block = function.blocks[index];
    if (!selects_any(is_dot_product, block)) continue;
    schedule_dot_products(function, block, use.points(index, block), count);
    any_left = any_left || selects_any(is_dot_product, block);
  }
  if (!any_left) return {};
  return expand(function, analysis::RegisterUse(function), count, is_dot_product, replace_alone);
}

}  // namespace ffmafix::passes
