#pragma once

#include <variant>

#include "rewriter/isa/instruction.hpp"
#include "rewriter/isa/table.hpp"

// What the pieces of a form's text mean. `decode` and `encode` walk the same list of parts, in
// opposite roles; neither sees any text.

namespace ffmafix::isa {

/// A word, and which of its bits are settled so far.
struct Draft {
  Word word = 0, settled = 0;

  std::optional<Draft> with(Word next, Word mask) const {
    if (((next ^ word) & settled) != 0) return std::nullopt;
    return Draft{next, settled | mask};
  }
};

/// The `-`, `~` or `!`, and `|` of an operand, as a mask.
enum Sign : std::uint8_t { kNegated = 1, kInverted = 2, kAbsolute = 4 };

/// The member of `Operand` that a number belongs in.
enum class Role : std::uint8_t { reg, uniform, descriptor, predicate, bank, value };

/// Starts an operand that has numbers.
struct OperandStart {
  OperandKind kind;
  unsigned roles = 0;                  ///< of its numbers, as a mask
  std::optional<Operand> if_left_out;  ///< where nvdisasm leaves it out
};

struct NumberField {
  Role role;
  Number number;
  Word mask;
};

/// What one value of a choice adds to the head or to the latest operand, and the operands without
/// numbers that follow.
struct Alternative {
  Word bits = 0;
  bool is_valid = false;
  std::uint8_t signs = 0;
  Modifiers modifiers;
  std::vector<Operand> names;
};

/// A literal is a choice without bits.
struct Choice {
  BitList bits;
  Word mask;
  std::vector<Alternative> alternatives;  ///< by the value of `bits`
};

using Part = std::variant<OperandStart, NumberField, Choice>;

struct Syntax {
  const Form* form = nullptr;
  Draft start;                ///< the bits that all its words have
  std::vector<Piece> pieces;  ///< for printing and parsing
  std::vector<Part> parts;
  unsigned kinds = 0;  ///< of its operands, as a mask
  /// It uses a register that its text does not name, as Ampere's LDG does a descriptor.
  bool hides_register = false;
};

/// Of an opcode's forms, the plainest first. They are read on the first call.
std::span<const Syntax> syntaxes_of(Arch arch, Opcode opcode);
const Syntax& syntax_of(Arch arch, const Form& form);

/// Reuse flags have no effect across a yield, and nvdisasm does not show them there.
constexpr Word as_executed(Word word) {
  return kNoYield.get(word) == 0 ? kReuse.set(word, 0) : word;
}

}  // namespace ffmafix::isa
