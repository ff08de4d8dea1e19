#pragma once

#include <optional>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::isa {

/// What an instruction does with the program counter.
enum class Flow : std::uint8_t {
  next,
  names_label,    ///< BSSY, and LEPC with a target: holds an offset but goes on
  own_address,    ///< LEPC without a target
  jump,           ///< BRA, WARPSYNC.COLLECTIVE
  jump_table,     ///< BRX, BRXU
  call,           ///< CALL.REL to a label
  call_pointer,   ///< CALL.REL through a register, into the same section
  call_absolute,  ///< CALL.ABS, into another section or the driver
  return_relative,
  return_absolute,
  exit,
  trap,
  unsupported,  ///< transfers control in a way that no compiler is known to emit
};

Flow flow_of(Arch arch, Word word);

constexpr bool is_call(Flow flow) {
  return flow == Flow::call || flow == Flow::call_pointer || flow == Flow::call_absolute;
}
constexpr bool is_return(Flow flow) {
  return flow == Flow::return_relative || flow == Flow::return_absolute;
}
constexpr bool ends_block(Flow flow) { return flow >= Flow::jump; }
/// Whether the instruction adds a register to the start of its section.
constexpr bool is_section_relative(Flow flow) {
  return flow == Flow::jump_table || flow == Flow::call_pointer || flow == Flow::return_relative;
}

/// Whether a branch, return or exit is sure to be taken.
bool is_unconditional(Word word);

/// The offset that the instruction at `pc` names relative to itself, if it names one.
std::optional<std::int64_t> relative_target(Arch arch, Word word, std::uint32_t pc);
Word with_relative_target(Arch arch, Word word, std::uint32_t pc, std::uint32_t target);

}  // namespace ffmafix::isa
