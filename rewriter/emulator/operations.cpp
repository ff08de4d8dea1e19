#include "rewriter/emulator/operations.hpp"

#include <algorithm>

namespace ffmafix::emulator {
namespace {

/// An instruction of the uniform datapath that does for a warp what another does for a thread.
struct UniformTwin {
  Opcode uniform, per_thread;
};

constexpr UniformTwin kUniformTwins[] = {
    {Opcode::ubmsk, Opcode::bmsk},   {Opcode::ubrev, Opcode::brev},   {Opcode::uf2fp, Opcode::f2fp},
    {Opcode::uflo, Opcode::flo},     {Opcode::uiadd3, Opcode::iadd3}, {Opcode::uimad, Opcode::imad},
    {Opcode::uisetp, Opcode::isetp}, {Opcode::uldc, Opcode::ldc},     {Opcode::ulea, Opcode::lea},
    {Opcode::ulepc, Opcode::lepc},   {Opcode::ulop3, Opcode::lop3},   {Opcode::umov, Opcode::mov},
    {Opcode::uplop3, Opcode::plop3}, {Opcode::upopc, Opcode::popc},   {Opcode::uprmt, Opcode::prmt},
    {Opcode::usel, Opcode::sel},     {Opcode::usgxt, Opcode::sgxt},   {Opcode::ushf, Opcode::shf},
};

const Operation* find_operation(Opcode opcode) {
  const auto* twin = std::ranges::find(kUniformTwins, opcode, &UniformTwin::uniform);
  if (twin != std::end(kUniformTwins)) opcode = twin->per_thread;
  for (const auto table :
       {integer_operations(), float_operations(), conversion_operations(), memory_operations(),
        warp_operations(), tensor_operations(), control_operations()}) {
    const auto row = std::ranges::find(table, opcode, &Operation::opcode);
    if (row != table.end()) return &*row;
  }
  return nullptr;
}

}  // namespace

Handler find_handler(const isa::Instruction& instruction) {
  const Operation* operation = find_operation(instruction.opcode);
  if (operation == nullptr) return nullptr;
  const auto is_known = [&](isa::Modifier modifier) {
    return modifier == "reuse" || operation->modifiers.has(modifier);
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
