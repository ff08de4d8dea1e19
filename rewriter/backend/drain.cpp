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

}  // namespace ffmafix::backend
