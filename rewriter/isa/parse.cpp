#include "rewriter/isa/parse.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "rewriter/isa/numbers.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/isa/syntax.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::isa {
namespace {

using Operands = std::vector<std::string>;

bool take_ignoring_spaces(std::string_view& text, std::string_view expected) {
  for (const char c : expected) {
    if (c == ' ') continue;
    text = text.substr(std::min(text.find_first_not_of(' '), text.size()));
    if (!text.starts_with(c)) return false;
    text.remove_prefix(1);
  }
  return true;
}

std::optional<Word> match(std::span<const Piece> pieces, std::string_view text, Draft draft,
                          std::int64_t next_offset) {
  text = trim(text);
  if (pieces.empty()) return text.empty() ? std::optional(draft.word) : std::nullopt;
  const Piece& piece = pieces.front();
  const auto match_rest = [&](std::string_view rest, Word word, Word mask) -> std::optional<Word> {
    const std::optional<Draft> next = draft.with(word, mask);
    return next ? match(pieces.subspan(1), rest, *next, next_offset) : std::nullopt;
  };
  if (const std::optional<Number>& number = piece.number) {
    const std::optional<std::int64_t> value = take_number(number->kind, text);
    if (!value) return std::nullopt;
    const std::uint64_t origin = number->kind == NumberKind::relative ? next_offset : 0;
    const std::optional<Word> word = number->set(draft.word, std::int64_t(*value - origin));
    return word ? match_rest(text, *word, number->bits.mask()) : std::nullopt;
  }
  std::string_view entries = piece.entries;
  for (std::uint64_t value = 0; value >> piece.bits.width() == 0; ++value) {
    const std::string_view entry = take_until(entries, '/');
    std::string_view rest = text;
    if (entry == "?" || !take_ignoring_spaces(rest, entry)) continue;
    if (auto word = match_rest(rest, piece.bits.set(draft.word, value), piece.bits.mask())) {
      return word;
    }
  }
  return std::nullopt;
}

/// `operands`, and all that `print` could have shortened to them by leaving out zeros.
std::vector<Operands> with_zero_terms(const Operands& operands, const Form& form) {
  std::vector<Operands> spellings = {operands};
  const auto also_insert = [&](std::size_t index, char at, std::size_t skip,
                               std::initializer_list<const char*> terms) {
    for (std::size_t i = 0, count = spellings.size(); i < count; ++i) {
      for (const char* term : terms) {
        spellings.push_back(spellings[i]);
        std::string& operand = spellings.back()[index];
        operand.insert(operand.rfind(at) + skip, term);
      }
    }
  };
  constexpr std::size_t kMostAddresses = 3;
  for (std::size_t i = 0, addresses = 0; i < operands.size() && addresses < kMostAddresses; ++i) {
    if (!contains(operands[i], "[") || !contains(operands[i], "]")) continue;
    also_insert(i, ']', 0, {"+0x0"});
    if (form.opcode == Opcode::ldgsts && contains(operands[i], ".64"))
      also_insert(i, '.', 3, {"+URZ"});
    if (!contains(operands[i], "[R")) also_insert(i, '[', 1, {"RZ+", "RZ.64+", "RZ.U32+"});
    ++addresses;
  }
  return spellings;
}

/// `operands` with each subset of the form's defaults put back, the later ones first.
std::vector<Operands> with_defaults(const Operands& operands, const Form& form) {
  std::vector<Operands> spellings = {operands};
  for (const Omission& omission : form.omissions) {
    std::vector<Operands> extended;
    for (const Operands& spelling : spellings) {
      extended.push_back(spelling);
      if (omission.first > spelling.size()) continue;
      extended.push_back(spelling);
      extended.back().insert(extended.back().begin() + omission.first, omission.count,
                             std::string(omission.text));
    }
    spellings = std::move(extended);
  }
  return spellings;
}

std::optional<Word> match_form(const Syntax& syntax, const std::string& head,
                               const Operands& operands, std::int64_t offset) {
  const Form& form = *syntax.form;
  for (const Operands& written_out : with_zero_terms(operands, form)) {
    for (const Operands& complete : with_defaults(written_out, form)) {
      const std::string text = head + ' ' + join(complete, ",");
      if (auto word = match(syntax.pieces, text, syntax.start, offset + kWordBytes)) return word;
    }
  }
  return std::nullopt;
}

/// The control bits of a text like `[B0-2---:R-:W3:Y:S04]`.
std::optional<Word> read_control(std::string_view text) {
  constexpr std::size_t kWaits = 2, kRead = 10, kWrite = 13, kYield = 15, kCycles = 18, kSize = 21;
  if (text.size() != kSize) return std::nullopt;
  const auto scoreboard = [](char c) { return c == '-' ? kNoBarrier : unsigned(c - '0') % 8; };
  Word word = kReadBarrier.set(0, scoreboard(text[kRead]));
  word = kWriteBarrier.set(word, scoreboard(text[kWrite]));
  word = kNoYield.set(word, text[kYield] == '-');
  word = kStall.set(word, unsigned((text[kCycles] - '0') * 10 + text[kCycles + 1] - '0') % 16);
  for (unsigned i = 0; i < kScoreboards; ++i) {
    word |= kWaitMask.set(0, unsigned(text[kWaits + i] != '-') << i);
  }
  return print_control(word) == text ? std::optional(word) : std::nullopt;
}

/// The guard bits of a text like `!P0` or `UP1`.
std::optional<Word> read_guard(std::string_view text, const Form& form) {
  if (text.empty()) return kGuard.set(0, number(Pred::always));
  const bool is_negated = take_ignoring_spaces(text, "!");
  const NumberKind file = form.has_uniform_guard ? NumberKind::uniform_pred : NumberKind::pred;
  const std::optional<std::int64_t> predicate = take_number(file, text);
  if (!predicate || !text.empty()) return std::nullopt;
  return kGuardNegated.set(kGuard.set(0, *predicate), is_negated);
}

std::string take_word(std::string_view& text) {
  const std::size_t end = std::min(text.find_first_of(" \t\r\n"), text.size());
  std::string word(text.substr(0, end));
  text = trim(text.substr(end));
  return word;
}

std::string without_alias(std::string head) {
  for (const std::string_view alias : {"IMAD.MOV", "IMAD.IADD", "IMAD.SHL"}) {
    if (head.starts_with(alias)) head.replace(0, alias.size(), "IMAD");
  }
  return head;
}

std::optional<Word> read_instruction(Arch arch, std::string_view text, std::int64_t offset) {
  const auto control =
      read_control(text.starts_with('[') ? take_word(text) : "[B------:R-:W-:-:S01]");
  const std::string guard_text = text.starts_with('@') ? take_word(text).substr(1) : "";
  const std::string head = without_alias(take_word(text));
  Operands operands = text.empty() ? Operands{} : split(text, ',');
  if (head.starts_with("CALL.ABS") && !operands.empty() && !contains(operands.back(), "0x")) {
    operands.back() += " 0x0";
  }
  if (!control) return std::nullopt;
  const std::optional<Opcode> opcode = opcode_named(head.substr(0, head.find('.')));
  // From the last, so that a default that is put back is an immediate rather than RZ.
  const std::span<const Form> forms = forms_of(arch);
  for (std::size_t i = forms.size(); i-- > 0;) {
    const Form& form = forms[i];
    if (form.opcode != opcode) continue;
    const std::optional<Word> guard = read_guard(guard_text, form);
    const std::optional<Word> word = match_form(syntax_of(arch, form), head, operands, offset);
    if (guard && word) return *control | *guard | *word;
  }
  return std::nullopt;
}

}  // namespace

Result<Word> parse(Arch arch, std::string_view text, std::int64_t offset) {
  text = trim(text);
  if (text.ends_with(';')) text = trim(text.substr(0, text.size() - 1));
  if (const std::optional<Word> word = read_instruction(arch, text, offset)) return *word;
  return fail_at(std::uint32_t(offset),
                 fmt::format("`{}` is no instruction of sm_{}", printable(text), sm_number(arch)),
                 "write it as nvdisasm prints it");
}

Result<std::vector<Word>> assemble(Arch arch, std::string_view text) {
  std::vector<Word> words;
  while (!trim(text).empty()) {
    FFMAFIX_TRY(const Word word,
                parse(arch, take_until(text, ';'), std::int64_t(words.size() * kWordBytes)));
    words.push_back(word);
  }
  return words;
}

}  // namespace ffmafix::isa
