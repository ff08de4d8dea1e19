#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace ffmafix::isa {

/// An instruction without its modifiers and operands. The build gives each mnemonic of
/// tables/opcodes.txt an enumerator in lower case: `fmul`, `iadd3`, and `break_` for BREAK.
enum class Opcode : std::uint8_t {
#include "opcode_enumerators.inc"
};

inline constexpr std::string_view kMnemonics[] = {
#include "opcode_mnemonics.inc"
};

/// "FMUL"
constexpr std::string_view mnemonic_of(Opcode opcode) { return kMnemonics[unsigned(opcode)]; }

constexpr std::optional<Opcode> opcode_named(std::string_view mnemonic) {
  const auto* found = std::lower_bound(kMnemonics, std::end(kMnemonics), mnemonic);
  if (found == std::end(kMnemonics) || *found != mnemonic) return std::nullopt;
  return Opcode(found - kMnemonics);
}

constexpr bool is_one_of(Opcode opcode, std::initializer_list<Opcode> opcodes) {
  return std::find(opcodes.begin(), opcodes.end(), opcode) != opcodes.end();
}

}  // namespace ffmafix::isa
