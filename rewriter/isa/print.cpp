#include "rewriter/isa/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "rewriter/isa/numbers.hpp"
#include "rewriter/isa/syntax.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::isa {
namespace {

void replace(std::string& text, std::string_view part, std::string_view with) {
  if (const auto at = text.find(part); at != std::string::npos) text.replace(at, part.size(), with);
}

/// Drops the terms of an address that are zero, unless nothing else would be left.
std::string tidy_address(const Instruction& instruction, std::string text) {
  replace(text, "+0x0]", "]");
  if (instruction.opcode == Opcode::ldgsts) replace(text, "+URZ", "");
  if (instruction.has("E") && contains(text, "[RZ.U32")) return text;
  const std::size_t base = text.find("[RZ"), plus = text.find('+', base);
  if (plus != std::string::npos) text.erase(base + 1, plus - base);
  return text;
}

bool is_zero(const Operand& operand) {
  return operand.kind == OperandKind::reg && operand.reg == Reg::zero;
}

/// The name of an IMAD that only moves, adds or shifts.
std::string_view imad_alias(const Instruction& imad) {
  if (imad.has("WIDE") || imad.has("HI") || imad.has("X")) return "";
  const Operand &a = imad.operands[1], &b = imad.operands[2], &c = imad.operands[3];
  if (b.kind == OperandKind::uniform_reg || c.kind == OperandKind::uniform_reg) return "";
  const bool is_immediate = b.kind == OperandKind::integer;
  if (is_zero(a) || is_zero(b) || (is_immediate && b.value == 0)) return ".MOV";
  if (!is_immediate) return "";
  if (b.value == 1) return is_zero(c) ? ".MOV" : ".IADD";
  const bool is_shift = std::has_single_bit(std::uint64_t(b.value)) && b.value != 0x10000;
  return is_shift && is_zero(c) ? ".SHL" : "";
}

/// The operands of a valid word with all their parts, even a zero offset. A target is its distance.
std::vector<std::string> spell_operands(const Syntax& syntax, Word word) {
  std::vector<std::string> texts;
  for (const Piece& piece : syntax.pieces) {
    if (piece.number) {
      texts.back() += spell_number(piece.number->kind, piece.number->get(word));
      continue;
    }
    const std::string_view entry = piece.entry(word).value();
    for (const char c : entry) {
      if (c == ' ' && (texts.empty() || texts.back().ends_with(','))) {
        if (!texts.empty()) texts.back().pop_back();
        texts.emplace_back();
      } else if (!texts.empty()) {
        texts.back() += c;
      }
    }
  }
  return texts;
}

std::string guard_text(const Operand& guard) {
  const bool is_uniform = guard.kind == OperandKind::uniform_pred;
  return (guard.inverted ? "@!" : "@") +
         spell_number(is_uniform ? NumberKind::uniform_pred : NumberKind::pred, guard.predicate);
}

std::string operand_text(const Instruction& instruction, const Operand& operand,
                         const std::string& spelled, std::int64_t next, const TargetNamer& namer) {
  if (operand.kind == OperandKind::address || operand.kind == OperandKind::constant) {
    return tidy_address(instruction, spelled);
  }
  if (operand.kind != OperandKind::target) return spelled;
  const std::int64_t target = next + operand.value;
  const std::string base = spelled.substr(0, spelled.rfind(' ') + 1);
  return base + (namer ? namer(target) : fmt::format("{:#x}", target));
}

bool is_omitted(const Form& form, std::span<const std::string> operands, std::size_t index) {
  return std::ranges::any_of(form.omissions, [&](const Omission& omission) {
    const auto is_default = [&](const std::string& text) { return text == omission.text; };
    return index >= omission.first && index < omission.first + omission.count &&
           std::ranges::all_of(operands.subspan(omission.first, omission.count), is_default);
  });
}

char scoreboard_name(std::uint64_t number) {
  return number == kNoBarrier ? '-' : char('0' + number);
}

template <class Name>
void append_runs(const RegisterSet& set, std::string_view prefix, Name end, std::string& text) {
  for (unsigned first = 0; first < unsigned(end); ++first) {
    if (!set.contains(Name(first))) continue;
    unsigned last = first;
    while (set.contains(Name(last + 1))) ++last;
    text += fmt::format("{}{}{}", text.empty() ? "" : " ", prefix, first);
    if (last > first) text += fmt::format("-{}", last);
    first = last;
  }
}

}  // namespace

std::string print(const RegisterSet& registers) {
  std::string text;
  append_runs(registers, "R", Reg::zero, text);
  append_runs(registers, "UR", UniformReg::zero, text);
  append_runs(registers, "P", Pred::always, text);
  append_runs(registers, "UP", UniformPred::always, text);
  return text;
}

std::string print(Arch arch, Word word, std::int64_t offset, const TargetNamer& name_target) {
  const std::optional<Instruction> instruction = decode(arch, word);
  if (!instruction) {
    return fmt::format(".word {:#018x} {:#018x} ;", std::uint64_t(word), std::uint64_t(word >> 64));
  }
  std::string text = is_unguarded(word) ? "" : guard_text(instruction->guard) + ' ';
  text += mnemonic_of(instruction->opcode);
  if (instruction->opcode == Opcode::imad) text += imad_alias(*instruction);
  for (const Modifier modifier : instruction->modifiers) text.append(".").append(modifier.name());

  const Form& form = *find_form(arch, word);
  const std::vector<std::string> spelled = spell_operands(syntax_of(arch, form), as_executed(word));
  assert(spelled.size() == instruction->operands.size());
  std::string_view separator = " ";
  for (std::size_t i = 0; i < instruction->operands.size(); ++i) {
    if (is_omitted(form, spelled, i)) continue;
    text += separator;
    text += operand_text(*instruction, instruction->operands[i], spelled[i], offset + kWordBytes,
                         name_target);
    separator = ", ";
  }
  if (contains(text, "CALL.ABS") && text.ends_with(" 0x0") &&
      instruction->operands.back().kind != OperandKind::integer) {
    text.resize(text.rfind(' '));
  }
  return text + (text.ends_with(' ') ? ";" : " ;");
}

std::string print_control(Word word) {
  std::string waits;
  for (unsigned i = 0; i < kScoreboards; ++i) {
    waits += scoreboard_name((kWaitMask.get(word) >> i & 1) != 0 ? i : kNoBarrier);
  }
  return fmt::format("[B{}:R{}:W{}:{}:S{:02}]", waits, scoreboard_name(kReadBarrier.get(word)),
                     scoreboard_name(kWriteBarrier.get(word)), kNoYield.get(word) != 0 ? '-' : 'Y',
                     kStall.get(word));
}

}  // namespace ffmafix::isa
