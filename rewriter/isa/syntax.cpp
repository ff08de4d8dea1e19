#include "rewriter/isa/syntax.hpp"

#include <algorithm>
#include <mutex>

namespace ffmafix::isa {
namespace {

static_assert(std::ranges::is_sorted(kMnemonics) && std::ranges::is_sorted(kModifierNames));

/// Bits that nvdisasm does not print and ptxas sets all the same: operands that only some forms
/// have, at their neutral values.
struct IdleBits {
  Opcode opcode;
  std::string_view ones;
};

constexpr IdleBits kIdleBits[] = {
    {Opcode::iadd3, "77-80,87-90"}, {Opcode::uiadd3, "77-80,87-90"}, {Opcode::imad, "81-83,87-90"},
    {Opcode::uimad, "81-83,87-90"}, {Opcode::lea, "64-71,87-90"},    {Opcode::ulea, "64-69,87-90"},
    {Opcode::isetp, "68-70"},       {Opcode::uisetp, "68-70"},       {Opcode::match, "81-83"},
    {Opcode::usetmaxreg, "81-83"},  {Opcode::f2fp, "64-71"},
};

Word idle_bits(Opcode opcode) {
  const auto* row = std::ranges::find(kIdleBits, opcode, &IdleBits::opcode);
  return row == std::end(kIdleBits) ? 0 : BitList(row->ones).mask();
}

using Pieces = std::vector<Piece>;

bool is_literal(const Piece& piece) { return !piece.number && piece.bits.width() == 0; }

/// The pieces of the head, and then of each operand.
std::vector<Pieces> split_at_separators(const Pieces& pieces) {
  std::vector<Pieces> groups(1);
  for (Piece piece : pieces) {
    while (is_literal(piece)) {
      const std::string_view separator = groups.size() == 1 ? " " : ", ";
      const std::size_t at = piece.entries.find(separator);
      if (at == std::string_view::npos) break;
      groups.back().push_back({.entries = piece.entries.substr(0, at)});
      groups.emplace_back();
      piece.entries.remove_prefix(at + separator.size());
    }
    groups.back().push_back(piece);
  }
  return groups;
}

/// Of `B0, B1`. A set such as `{1,0}` is one name.
std::vector<Operand> read_names(std::string_view text) {
  std::vector<Operand> names;
  while (text.find_first_not_of(", ") != std::string_view::npos) {
    text.remove_prefix(text.find_first_not_of(", "));
    const std::string_view name = text.substr(0, text.find(", "));
    names.push_back(Operand::named(name));
    text.remove_prefix(name.size());
  }
  return names;
}

Alternative read_alternative(std::string_view text, const Piece& piece, bool is_in_name) {
  Alternative alternative{.is_valid = text != "?"};
  if (!alternative.is_valid) return alternative;
  std::size_t names_at = is_literal(piece) ? std::string_view::npos : text.find_first_of(", ");
  if (is_in_name && !text.starts_with('.')) names_at = 0;
  if (names_at != std::string_view::npos) alternative.names = read_names(text.substr(names_at));
  text = text.substr(0, names_at);
  for (const char c : take_until(text, '.')) {
    if (c == '-') alternative.signs |= kNegated;
    if (c == '~' || c == '!') alternative.signs |= kInverted;
    if (c == '|') alternative.signs |= kAbsolute;
  }
  alternative.modifiers = Modifiers::named(text.substr(0, text.find_first_of("|]+ "))).value();
  return alternative;
}

void add_choice(const Piece& piece, bool is_in_name, Syntax& syntax) {
  Choice choice{piece.bits, piece.bits.mask()};
  std::string_view entries = piece.entries;
  for (std::uint64_t value = 0; value >> piece.bits.width() == 0; ++value) {
    choice.alternatives.push_back(read_alternative(take_until(entries, '/'), piece, is_in_name));
    choice.alternatives.back().bits = piece.bits.set(0, value);
    for (const Operand& name : choice.alternatives.back().names) {
      syntax.kinds |= 1U << unsigned(name.kind);
    }
  }
  const Alternative& first = choice.alternatives.front();
  const bool is_punctuation =
      is_literal(piece) && first.signs == 0 && first.modifiers.size() == 0 && first.names.empty();
  if (!is_punctuation) syntax.parts.emplace_back(std::move(choice));
}

OperandKind kind_of(NumberKind number) {
  switch (number) {
    case NumberKind::reg: return OperandKind::reg;
    case NumberKind::uniform_reg: return OperandKind::uniform_reg;
    case NumberKind::pred: return OperandKind::pred;
    case NumberKind::uniform_pred: return OperandKind::uniform_pred;
    case NumberKind::relative: return OperandKind::target;
    default: return number >= NumberKind::f16 ? OperandKind::floating : OperandKind::integer;
  }
}

OperandKind kind_of(const Pieces& operand) {
  OperandKind kind = OperandKind::name;
  for (const Piece& piece : operand) {
    if (is_literal(piece) && piece.entries.ends_with('[')) {
      return piece.entries.starts_with('c') ? OperandKind::constant : OperandKind::address;
    }
    if (piece.number && (kind == OperandKind::name || piece.number->kind == NumberKind::relative)) {
      kind = kind_of(piece.number->kind);
    }
  }
  return kind;
}

Role role_of(NumberKind number, std::string_view text_before) {
  if (text_before.ends_with("desc[") || text_before == "cx[") return Role::descriptor;
  if (text_before == "c[") return Role::bank;
  if (number == NumberKind::reg) return Role::reg;
  if (number == NumberKind::uniform_reg) return Role::uniform;
  return number <= NumberKind::uniform_pred ? Role::predicate : Role::value;
}

/// The operand at `position`, as it is where nvdisasm leaves it out.
std::optional<Operand> default_of(const Form& form, std::size_t position, OperandKind kind) {
  for (const Omission& omission : form.omissions) {
    if (position < omission.first || position >= omission.first + omission.count) continue;
    Operand operand;
    operand.kind = kind;
    if (kind == OperandKind::integer) operand.value = std::int64_t(read_integer(omission.text));
    return operand;  // otherwise PT, UPT, RZ or URZ
  }
  return std::nullopt;
}

void add_operand(const Pieces& pieces, std::size_t position, Syntax& syntax) {
  const OperandKind kind = kind_of(pieces);
  const std::size_t start = syntax.parts.size();
  if (kind != OperandKind::name) {
    syntax.parts.emplace_back(OperandStart{kind, 0, default_of(*syntax.form, position, kind)});
    syntax.kinds |= 1U << unsigned(kind);
  }
  std::string_view text_before;
  for (const Piece& piece : pieces) {
    if (piece.number) {
      const Role role = role_of(piece.number->kind, text_before);
      std::get<OperandStart>(syntax.parts[start]).roles |= 1U << unsigned(role);
      syntax.parts.emplace_back(NumberField{role, *piece.number, piece.number->bits.mask()});
    } else {
      add_choice(piece, kind == OperandKind::name, syntax);
    }
    text_before = piece.entries;
  }
}

Syntax read_syntax(const Form& form) {
  Syntax syntax{.form = &form,
                .start = {form.pattern | (idle_bits(form.opcode) & ~form.mask), form.mask},
                .pieces = read_pieces(form.text)};
  const std::vector<Pieces> groups = split_at_separators(syntax.pieces);
  for (const Piece& piece : groups.front()) add_choice(piece, false, syntax);
  for (std::size_t i = 1; i < groups.size(); ++i) add_operand(groups[i], i - 1, syntax);

  Word shown = form.mask;
  for (const Piece& piece : syntax.pieces) {
    shown |= (piece.number ? piece.number->bits : piece.bits).mask();
  }
  syntax.hides_register = std::ranges::any_of(
      form.uses, [&](const Use& use) { return (use.first.bits.mask() & ~shown) != 0; });
  return syntax;
}

std::vector<Syntax> read_syntaxes(Arch arch, Opcode opcode) {
  std::vector<Syntax> syntaxes;
  for (const Form& form : forms_of(arch)) {
    if (form.opcode == opcode) syntaxes.push_back(read_syntax(form));
  }
  // Or a call to a label would become one through RZ, and an address would get a URZ.
  std::ranges::stable_sort(syntaxes, {}, [](const Syntax& syntax) {
    const auto is_number = [](const Piece& piece) { return piece.number.has_value(); };
    return std::pair(kUniformFlag.get(syntax.form->pattern),
                     std::ranges::count_if(syntax.pieces, is_number));
  });
  return syntaxes;
}

}  // namespace

std::span<const Syntax> syntaxes_of(Arch arch, Opcode opcode) {
  struct Lazy {
    std::once_flag once;
    std::vector<Syntax> syntaxes;
  };
  static Lazy all[kArchs.size()][std::size(kMnemonics)];
  Lazy& lazy = all[index_of(arch)][unsigned(opcode)];
  std::call_once(lazy.once, [&] { lazy.syntaxes = read_syntaxes(arch, opcode); });
  return lazy.syntaxes;
}

const Syntax& syntax_of(Arch arch, const Form& form) {
  return *std::ranges::find(syntaxes_of(arch, form.opcode), &form, &Syntax::form);
}

}  // namespace ffmafix::isa
