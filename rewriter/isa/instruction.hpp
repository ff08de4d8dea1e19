#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/modifier.hpp"
#include "rewriter/isa/source.hpp"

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
  convergence_barrier,  ///< B`value`
  scoreboard,           ///< SB`value`
  name,                 ///< only `name`: SR_TID.X, PR, 2D
};

/// The members that a kind does not use keep their defaults, which stand for zero.
struct Operand {
  OperandKind kind = OperandKind::name;
  Reg reg = Reg::zero;
  UniformReg uniform = UniformReg::zero;
  std::optional<UniformReg> descriptor;
  bool negated = false;   ///< `-`
  bool inverted = false;  ///< `~`, or a predicate's `!`
  bool absolute = false;
  unsigned predicate = 7;
  unsigned bank = 0;
  std::int64_t value = 0;
  std::string_view name;
  Modifiers suffixes;  ///< "64", "X4", "H0_H0", "reuse"

  constexpr Operand() = default;
  constexpr Operand(Reg name) : kind(OperandKind::reg), reg(name) {}
  constexpr Operand(UniformReg name) : kind(OperandKind::uniform_reg), uniform(name) {}
  constexpr Operand(Pred name) : kind(OperandKind::pred), predicate(number(name)) {}
  constexpr Operand(UniformPred name)
      : kind(OperandKind::uniform_pred), predicate(unsigned(name)) {}
  constexpr Operand(Condition condition) : Operand(condition.pred) { inverted = condition.negated; }
  constexpr Operand(std::integral auto integer) : kind(OperandKind::integer), value(integer) {}
  constexpr Operand(float real)
      : kind(OperandKind::floating), value(std::bit_cast<std::uint32_t>(real)) {}
  /// Its immediate has no type, so it counts as a float's bits.
  Operand(const Source& source);

  /// `[base + uniform + offset]`
  static Operand address(Reg base, std::int64_t offset, UniformReg uniform = UniformReg::zero);
  /// `distance` bytes from the next instruction, plus `base`.
  static Operand target(std::int64_t distance, Reg base = Reg::zero);
  /// "SR_LANEID", "B0", "SB1". The text must outlive the operand.
  static Operand named(std::string_view text);

  /// With more suffixes: `Operand(Reg{2}).with("H0_H0")`.
  [[nodiscard]] constexpr Operand with(const Modifiers& more) const {
    Operand longer = *this;
    longer.suffixes.append(more);
    return longer;
  }
  constexpr bool has(Modifier suffix) const { return suffixes.has(suffix); }
  bool operator==(const Operand&) const = default;
};

/// An instruction by nvdisasm's names, without its aliases: IMAD.MOV is an IMAD.
struct Instruction {
  Opcode opcode = Opcode::nop;
  Modifiers modifiers;  ///< "E", "128"
  Operand guard;        ///< a `pred` or a `uniform_pred`
  /// All of them, also those that nvdisasm leaves out at their default, so positions are fixed.
  std::vector<Operand> operands;

  bool has(Modifier modifier) const { return modifiers.has(modifier); }
  bool operator==(const Instruction&) const = default;
};

/// Nothing if the tables lack the opcode or the value of a modifier.
std::optional<Instruction> decode(Arch arch, Word word);

/// Any instruction of the tables, written as nvdisasm prints it:
///
///     encode(arch, "IMAD.WIDE.U32", {Reg{4}, Reg{2}, 12, Source::constant(0, 0x160)})
///
/// An operand that nvdisasm leaves out at its default may be left out. A float's bits fit any
/// immediate that has room for them; an integer fits only an integer's. The word is unguarded, has
/// a stall of 1 and uses no scoreboard.
///
/// Nothing if the target has no such form, or a number does not fit its field.
std::optional<Word> encode(Arch arch, const Mnemonic& mnemonic, std::span<const Operand> operands);
inline std::optional<Word> encode(Arch arch, const Mnemonic& mnemonic,
                                  std::initializer_list<Operand> operands) {
  return encode(arch, mnemonic, std::span(operands.begin(), operands.size()));
}

}  // namespace ffmafix::isa
