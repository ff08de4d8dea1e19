#include "rewriter/ir/function.hpp"

#include <algorithm>

namespace ffmafix::ir {

Instruction make_instruction(isa::Arch arch, isa::Word word) {
  Instruction instruction{.word = word, .flow = isa::flow_of(arch, word)};
  [[maybe_unused]] const bool is_known = isa::decode_effects(arch, word, instruction.effects);
  assert(is_known);
  return instruction;
}

bool falls_through(const Block& block) {
  if (block.instructions.empty()) return true;
  const Instruction& last = block.instructions.back();
  const bool leaves =
      isa::ends_block(last.flow) && !isa::is_call(last.flow) && last.flow != isa::Flow::trap;
  return !leaves || !isa::is_unconditional(last.word);
}

std::size_t closing_block(const Function& function) {
  for (std::size_t index = function.blocks.size(); index-- > 0;) {
    const Block& block = function.blocks[index];
    if (falls_through(block)) continue;
    if (block.instructions.back().target == block.label && block.instructions.size() == 1) {
      return index;
    }
    break;
  }
  return function.blocks.size();
}

unsigned register_extent(const Function& function) {
  isa::RegisterSet named;
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      named |= instruction.effects.reads;
      named |= instruction.effects.writes;
    }
  }
  return named.general_extent();
}

isa::RegisterSet counted_registers(const Function& function) {
  const unsigned count = std::max(function.resources.register_count, kReservedRegisters);
  return isa::RegisterSet::general_below(count - kReservedRegisters);
}

bool sets_register_count(const Function& function) {
  return std::ranges::any_of(function.blocks, [](const Block& block) {
    return std::ranges::any_of(block.instructions, [](const Instruction& instruction) {
      return register_count_set_by(instruction).has_value();
    });
  });
}

}  // namespace ffmafix::ir
