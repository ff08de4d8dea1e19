#include "rewriter/backend/drain.hpp"

#include <algorithm>
#include <span>

#include "rewriter/isa/latency.hpp"

namespace ffmafix::backend {

bool is_unscheduled(const ir::Function& function) {
  return std::ranges::any_of(function.blocks, [](const ir::Block& block) {
    return std::ranges::any_of(block.instructions, [](const ir::Instruction& instruction) {
      return isa::drains(instruction.word) && isa::is_simple(instruction.effects.unit);
    });
  });
}

void drain_new_code(ir::Function& function) {
  for (ir::Block& block : std::span(function.blocks).first(ir::closing_block(function))) {
    for (ir::Instruction& instruction : block.instructions) {
      // What gives an original's result has its origin, and only arithmetic is replaced.
      if (!instruction.origin || isa::is_simple(instruction.effects.unit))
        instruction.word = isa::draining(instruction.word);
    }
  }
}

std::set<ir::Origin> find_draining_products(const ir::Function& function) {
  std::set<ir::Origin> origins;
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (instruction.effects.unit == isa::Unit::tensor && isa::drains(instruction.word))
        origins.insert(*instruction.origin);
    }
  }
  return origins;
}

void drain_replacements(ir::Function& function, const std::set<ir::Origin>& sites) {
  for (ir::Block& block : function.blocks) {
    bool drains = false;
    for (auto it = block.instructions.rbegin(); it != block.instructions.rend(); ++it) {
      if (it->origin) drains = it->effects.unit != isa::Unit::tensor && sites.contains(*it->origin);
      if (drains)
        it->word = isa::waiting_for(isa::draining(it->word), isa::kWaitMask.get(it->word));
    }
  }
}

}  // namespace ffmafix::backend
