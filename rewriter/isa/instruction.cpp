#include "rewriter/isa/instruction.hpp"

#include <charconv>

#include "rewriter/isa/syntax.hpp"

namespace ffmafix::isa {
namespace {

void read_number(const NumberField& field, Word word, Operand& operand) {
  const std::int64_t value = field.number.get(word);
  switch (field.role) {
    case Role::reg: operand.reg = Reg(value); return;
    case Role::uniform: operand.uniform = UniformReg(value); return;
    case Role::descriptor: operand.descriptor = UniformReg(value); return;
    case Role::predicate: operand.predicate = unsigned(value); return;
    case Role::bank: operand.bank = unsigned(value); return;
    case Role::value: operand.value = field.number.kind == NumberKind::f64 ? value << 32 : value;
  }
}

void apply(const Alternative& alternative, Instruction& instruction) {
  std::vector<Operand>& operands = instruction.operands;
  if (operands.empty()) {
    instruction.modifiers.append(alternative.modifiers);
  } else {
    Operand& operand = operands.back();
    operand.suffixes.append(alternative.modifiers);
    operand.negated |= (alternative.signs & kNegated) != 0;
    operand.inverted |= (alternative.signs & kInverted) != 0;
    operand.absolute |= (alternative.signs & kAbsolute) != 0;
  }
  operands.insert(operands.end(), alternative.names.begin(), alternative.names.end());
}

}  // namespace

Operand::Operand(const Source& source) {
  const auto uniform_part = UniformReg(Source::kUniformRegister.get(source.bits));
  switch (source.kind) {
    case Source::Kind::immediate:
      kind = OperandKind::floating;
      value = source.bits;
      return;
    case Source::Kind::reg:
      kind = OperandKind::reg;
      reg = source.reg();
      break;
    case Source::Kind::uniform:
      kind = OperandKind::uniform_reg;
      uniform = uniform_part;
      break;
    case Source::Kind::constant:
      kind = OperandKind::constant;
      value = std::int64_t(Source::kOffset.get(source.bits) / 4 * 4);  // it reads whole words
      if (source.indexed) {
        descriptor = uniform_part;
      } else {
        bank = unsigned(Source::kBank.get(source.bits));
      }
  }
  negated = source.negate;
  absolute = source.absolute;
}

Operand Operand::address(Reg base, std::int64_t offset, UniformReg uniform) {
  Operand operand(base);
  operand.kind = OperandKind::address;
  operand.uniform = uniform;
  operand.value = offset;
  return operand;
}

Operand Operand::target(std::int64_t distance, Reg base) {
  Operand operand(base);
  operand.kind = OperandKind::target;
  operand.value = distance;
  return operand;
}

Operand Operand::named(std::string_view text) {
  Operand operand;
  const std::size_t digits = text.find_last_not_of("0123456789") + 1;
  const std::string_view prefix = text.substr(0, digits);
  if (digits < text.size() && (prefix == "B" || prefix == "SB")) {
    operand.kind = prefix == "B" ? OperandKind::convergence_barrier : OperandKind::scoreboard;
    std::from_chars(text.data() + digits, text.data() + text.size(), operand.value);
  } else {
    operand.name = text;
  }
  return operand;
}

std::optional<Instruction> decode(Arch arch, Word word) {
  const Form* form = find_form(arch, word);
  if (form == nullptr) return std::nullopt;
  word = as_executed(word);
  Instruction instruction{
      form->opcode, {}, Condition(Pred(kGuard.get(word)), kGuardNegated.get(word) != 0)};
  if (form->has_uniform_guard) instruction.guard.kind = OperandKind::uniform_pred;
  for (const Part& part : syntax_of(arch, *form).parts) {
    if (const auto* start = std::get_if<OperandStart>(&part)) {
      instruction.operands.emplace_back().kind = start->kind;
    } else if (const auto* field = std::get_if<NumberField>(&part)) {
      read_number(*field, word, instruction.operands.back());
    } else {
      const auto& choice = std::get<Choice>(part);
      const Alternative& alternative = choice.alternatives[choice.bits.get(word)];
      if (!alternative.is_valid) return std::nullopt;
      apply(alternative, instruction);
    }
  }
  return instruction;
}

}  // namespace ffmafix::isa
