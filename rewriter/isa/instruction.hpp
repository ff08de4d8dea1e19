#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/opcode.hpp"
#include "rewriter/isa/registers.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::isa {

enum class OperandKind : std::uint8_t {
  reg,           ///< `reg`; the `R2 0x40` of RET.ABS and BRX also has `value`
  uniform_reg,   ///< `uniform`
  pred,          ///< `predicate`
  uniform_pred,  ///< `predicate`
  integer,       ///< `value`, sign-extended where nvdisasm prints a sign
  floating,      ///< `value` has the bits: 16 for each half of a pair, 32, or a whole binary64
  constant,      ///< `c[bank][reg + uniform + value]`, or `cx[descriptor][reg + value]`
  address,       ///< `[reg + uniform + value]`, maybe after `desc[descriptor]`
  target,        ///< `value` bytes from the next instruction, plus `reg` or `uniform` if any
  name,          ///< only `text`: SR_TID.X, B0, SB1, PR, 2D
};

/// The members that a kind does not use keep their defaults, which stand for zero.
struct Operand {
  OperandKind kind = OperandKind::name;
  std::string text;  ///< with all its parts, even a zero offset; a target is its distance
  Reg reg = Reg::zero;
  UniformReg uniform = UniformReg::zero;
  std::optional<UniformReg> descriptor;
  unsigned predicate = 7;
  unsigned bank = 0;
  std::int64_t value = 0;
  bool negated = false;   ///< `-`
  bool inverted = false;  ///< `~`, or a predicate's `!`
  bool absolute = false;
  std::vector<std::string> suffixes;  ///< without dots: "64", "X4", "H0_H0", "reuse"

  bool has(std::string_view suffix) const;
};

/// An instruction by nvdisasm's names, without its aliases: IMAD.MOV is an IMAD.
struct Instruction {
  Opcode opcode = Opcode::nop;
  std::vector<std::string> modifiers;  ///< in order and without dots: "E", "128"
  Operand guard;                       ///< a `pred` or a `uniform_pred`
  /// All of them, also those that nvdisasm leaves out at their default, so positions are fixed.
  std::vector<Operand> operands;

  bool has(std::string_view modifier) const;
};

/// Nothing if the tables lack the opcode or the value of a modifier.
std::optional<Instruction> decode(Arch arch, Word word);

}  // namespace ffmafix::isa
