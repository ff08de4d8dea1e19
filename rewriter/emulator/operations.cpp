#include "rewriter/emulator/operations.hpp"

#include <algorithm>

#include "rewriter/support/text.hpp"

namespace ffmafix::emulator {
namespace {

const Operation* find_operation(std::string_view mnemonic) {
  for (const auto table : {integer_operations(), float_operations(), conversion_operations(),
                           memory_operations(), warp_operations(), control_operations()}) {
    const auto row = std::ranges::find(table, mnemonic, &Operation::mnemonic);
    if (row != table.end()) return &*row;
  }
  return mnemonic.starts_with('U') ? find_operation(mnemonic.substr(1)) : nullptr;
}

}  // namespace

Handler find_handler(const isa::Instruction& instruction) {
  const Operation* operation = find_operation(instruction.mnemonic);
  if (operation == nullptr) return nullptr;
  const std::vector<std::string> known = split(operation->modifiers, ' ');
  const auto is_known = [&](const std::string& word) {
    return word == "reuse" || std::ranges::count(known, word) > 0;
  };
  const bool complete =
      std::ranges::all_of(instruction.modifiers, is_known) &&
      std::ranges::all_of(instruction.operands, [&](const isa::Operand& operand) {
        return std::ranges::all_of(operand.suffixes, is_known) &&
               !(operand.kind == isa::OperandKind::constant && operand.descriptor);
      });
  return complete ? operation->handler : nullptr;
}

Failure lacks_instruction(std::string_view text) {
  return fail("the emulator lacks the instruction " + std::string(text),
              "check this kernel with `ffmafix verify`, or on a card");
}

}  // namespace ffmafix::emulator
