#include "rewriter/passes/dot_operands.hpp"

#include <algorithm>

#include "rewriter/analysis/register_use.hpp"

namespace ffmafix::passes {

using isa::RegisterSet;

RegisterSet registers_of(const isa::DotOperand& operand, const ir::Instruction& dp4a) {
  if (operand.source.is_reg()) return RegisterSet::of(operand.source.reg());
  return dp4a.effects.reads - RegisterSet::all_general() - RegisterSet::all_predicates();
}

DotOperands::DotOperands(std::span<const ir::Instruction> block) : values_(block.size()) {
  struct Known {
    isa::DotOperand operand;
    RegisterSet registers;
    std::size_t value;
  };
  std::vector<Known> known;
  const auto add_use = [&](const isa::DotOperand& operand, Use use) {
    auto found = std::ranges::find(known, operand, &Known::operand);
    if (found == known.end()) {
      found = known.insert(found, {operand, registers_of(operand, block[use.index]), uses_.size()});
      uses_.emplace_back();
    }
    std::vector<Use>& uses = uses_[found->value];
    if (uses.empty() || uses.back().index != use.index) uses.push_back(use);
    return found->value;
  };
  for (std::size_t i = 0; i < block.size(); ++i) {
    const ir::Instruction& instruction = block[i];
    if (isa::is_dp4a(instruction.word) && isa::is_unguarded(instruction.word) &&
        !instruction.relocated_as) {
      const isa::DotProduct product = isa::decode_dp4a(instruction.word);
      values_[i] = {add_use(product.a, {i, false}), add_use(product.b, {i, true})};
    }
    const bool is_fence = analysis::is_fence(instruction);
    std::erase_if(known, [&](const Known& entry) {
      return is_fence || entry.registers.intersects(instruction.effects.writes);
    });
  }
}

std::span<const DotOperands::Use> DotOperands::uses_from(Use first) const {
  const std::vector<Use>& uses = uses_[(*values_[first.index])[first.exchanged ? 1 : 0]];
  return {std::ranges::lower_bound(uses, first.index, {}, &Use::index), uses.end()};
}

}  // namespace ffmafix::passes
