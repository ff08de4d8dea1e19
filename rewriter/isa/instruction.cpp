#include "rewriter/isa/instruction.hpp"

#include <algorithm>

#include "rewriter/isa/numbers.hpp"
#include "rewriter/isa/table.hpp"

namespace ffmafix::isa {
namespace {

/// The words that follow dots: `-R2.reuse.H0_H0` has two.
std::vector<std::string> dotted_words(std::string_view text) {
  std::vector<std::string> words;
  for (take_until(text, '.'); !text.empty();) {
    const std::string_view part = take_until(text, '.');
    words.emplace_back(part.substr(0, part.find_first_of("|]+ ")));
  }
  return words;
}

/// Splits an instruction's text into its head and its operands, as the pieces arrive.
class Builder {
 public:
  void add_text(std::string_view text) {
    for (const char c : text) {
      if (c != ' ' || (!operands_.empty() && !operands_.back().text.ends_with(','))) {
        (operands_.empty() ? head_ : operands_.back().text) += c;
        continue;
      }
      if (!operands_.empty()) operands_.back().text.pop_back();
      operands_.emplace_back();
    }
  }

  void add_number(NumberKind kind, std::int64_t value) {
    Operand& operand = operands_.back();
    if (operand.text.ends_with("desc[") || operand.text.ends_with("cx[")) {
      operand.descriptor = UniformReg(value);
    } else if (operand.text.ends_with("c[")) {
      operand.bank = unsigned(value);
    } else {
      store(kind, value, operand);
    }
    operand.text += spell_number(kind, value);
  }

  Instruction finish(Opcode opcode, Operand guard) && {
    for (Operand& operand : operands_) read_decorations(operand);
    return {opcode, dotted_words(head_), std::move(guard), std::move(operands_)};
  }

 private:
  static void store(NumberKind kind, std::int64_t value, Operand& operand) {
    OperandKind found = OperandKind::integer;
    if (kind == NumberKind::reg) {
      found = OperandKind::reg;
      operand.reg = Reg(value);
    } else if (kind == NumberKind::uniform_reg) {
      found = OperandKind::uniform_reg;
      operand.uniform = UniformReg(value);
    } else if (kind == NumberKind::pred || kind == NumberKind::uniform_pred) {
      found = kind == NumberKind::pred ? OperandKind::pred : OperandKind::uniform_pred;
      operand.predicate = unsigned(value);
    } else {
      if (kind >= NumberKind::f16) found = OperandKind::floating;
      if (kind == NumberKind::relative) found = OperandKind::target;
      operand.value = kind == NumberKind::f64 ? value << 32 : value;
    }
    if (operand.kind == OperandKind::name || found == OperandKind::target) operand.kind = found;
  }

  static void read_decorations(Operand& operand) {
    const std::string_view text = operand.text;
    const std::string_view signs = text.substr(0, text.find_first_not_of("-~!|"));
    const std::string_view body = text.substr(signs.size());
    if (body.find('[') != std::string_view::npos) {
      operand.kind = body.starts_with('c') ? OperandKind::constant : OperandKind::address;
    }
    if (operand.kind == OperandKind::integer || operand.kind == OperandKind::floating ||
        operand.kind == OperandKind::target || operand.kind == OperandKind::name) {
      return;
    }
    operand.negated = signs.starts_with('-');
    operand.inverted = signs.starts_with('~') || signs.starts_with('!');
    operand.absolute = signs.ends_with('|');
    operand.suffixes = dotted_words(body);
  }

  std::string head_;
  std::vector<Operand> operands_;
};

Operand guard_of(const Form& form, Word word) {
  const bool is_uniform = form.has_uniform_guard, inverted = kGuardNegated.get(word) != 0;
  const auto predicate = unsigned(kGuard.get(word));
  const NumberKind file = is_uniform ? NumberKind::uniform_pred : NumberKind::pred;
  return {.kind = is_uniform ? OperandKind::uniform_pred : OperandKind::pred,
          .text = (inverted ? "!" : "") + spell_number(file, predicate),
          .predicate = predicate,
          .inverted = inverted};
}

}  // namespace

bool Operand::has(std::string_view suffix) const {
  return std::ranges::find(suffixes, suffix) != suffixes.end();
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::optional<Instruction> decode(Arch arch, Word word) {
  const Form* form = find_form(arch, word);
  if (form == nullptr) return std::nullopt;
  if (kNoYield.get(word) == 0) word = kReuse.set(word, 0);  // they have no effect across a yield
  Builder builder;
  for (const Piece& piece : read_pieces(form->text)) {
    if (piece.number) {
      builder.add_number(piece.number->kind, piece.number->get(word));
    } else if (const std::optional<std::string_view> entry = piece.entry(word)) {
      builder.add_text(*entry);
    } else {
      return std::nullopt;
    }
  }
  return std::move(builder).finish(form->opcode, guard_of(*form, word));
}

}  // namespace ffmafix::isa
