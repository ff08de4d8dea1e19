#pragma once

#include <span>

#include "rewriter/emulator/program.hpp"

namespace ffmafix::emulator {

using isa::Opcode;

/// One kind of instruction. The uniform datapath's twins, such as UIADD3, share their rows.
struct Operation {
  Opcode opcode;
  Handler handler;
  /// The modifiers and operand suffixes that it implements or may ignore, separated by spaces.
  std::string_view modifiers;
};

// Each is the table at the end of the file of its name.
std::span<const Operation> integer_operations();
std::span<const Operation> float_operations();
std::span<const Operation> conversion_operations();
std::span<const Operation> memory_operations();
std::span<const Operation> warp_operations();
std::span<const Operation> control_operations();

/// Null if there is no row for the instruction, or the row lacks one of its modifiers.
Handler find_handler(const isa::Instruction& instruction);

Failure lacks_instruction(std::string_view text);

}  // namespace ffmafix::emulator
