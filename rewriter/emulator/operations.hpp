#pragma once

#include <span>

#include "rewriter/emulator/program.hpp"

namespace ffmafix::emulator {

using isa::Opcode;

/// A set of modifiers, from their names with spaces in between.
class ModifierSet {
 public:
  consteval ModifierSet(const char* names) {
    for (std::string_view rest = names; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      const unsigned index = isa::Modifier::named(name).value().index();
      words_[index / 64] |= 1ULL << index % 64;
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    }
  }

  bool has(isa::Modifier modifier) const {
    return (words_[modifier.index() / 64] >> modifier.index() % 64 & 1) != 0;
  }

 private:
  std::array<std::uint64_t, std::size(isa::kModifierNames) / 64 + 1> words_{};
};

/// One kind of instruction. The uniform datapath's twins, such as UIADD3, share their rows.
struct Operation {
  Opcode opcode;
  Handler handler;
  /// The modifiers and operand suffixes that it implements or may ignore.
  ModifierSet modifiers;
};

// Each is the table at the end of the file of its name.
std::span<const Operation> integer_operations();
std::span<const Operation> float_operations();
std::span<const Operation> conversion_operations();
std::span<const Operation> memory_operations();
std::span<const Operation> warp_operations();
std::span<const Operation> tensor_operations();
std::span<const Operation> control_operations();

/// Null if there is no row for the instruction, or the row lacks one of its modifiers.
Handler find_handler(const isa::Instruction& instruction);

Failure lacks_instruction(std::string_view text);

}  // namespace ffmafix::emulator
