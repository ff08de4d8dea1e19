// `encode` of instruction.hpp: finds the form, and the value of each of its choices, that decodes
// to the given mnemonic and operands.

#include <algorithm>

#include "rewriter/isa/encoding_cache.hpp"
#include "rewriter/isa/syntax.hpp"

namespace ffmafix::isa {
namespace {

constexpr Word kNewControlBits = kWriteBarrier.set(
    kReadBarrier.set(kNoYield.set(kStall.set(kGuard.set(0, number(Pred::always)), 1), 1),
                     kNoBarrier),
    kNoBarrier);

template <class Enum>
constexpr unsigned bit_if(bool condition, Enum position) {
  return unsigned(condition) << unsigned(position);
}

unsigned signs_of(const Operand& operand) {
  return (operand.negated ? kNegated : 0) | (operand.inverted ? kInverted : 0) |
         (operand.absolute ? kAbsolute : 0);
}

bool fits(const Operand& operand, const OperandStart& start) {
  const unsigned roles = bit_if(operand.reg != Reg::zero, Role::reg) |
                         bit_if(operand.uniform != UniformReg::zero, Role::uniform) |
                         bit_if(operand.descriptor.has_value(), Role::descriptor) |
                         bit_if(operand.bank != 0, Role::bank) |
                         bit_if(operand.value != 0, Role::value);
  const bool are_bits = operand.kind == OperandKind::floating && start.kind == OperandKind::integer;
  return (operand.kind == start.kind || are_bits) && (roles & ~start.roles) == 0;
}

std::optional<Word> write_value(const Number& number, const Operand& operand, Word word) {
  const std::int64_t value = operand.value;
  if (number.kind == NumberKind::f64) {
    return std::uint32_t(value) == 0 ? number.set(word, std::uint32_t(value >> 32)) : std::nullopt;
  }
  // Whether these are signed is only a matter of how nvdisasm prints them.
  if (operand.kind == OperandKind::constant && value >= INT16_MIN && value <= UINT16_MAX) {
    return number.is_signed() ? number.set(word, std::int16_t(value))
                              : number.set(word, std::uint16_t(value));
  }
  const bool is_whole_word =
      number.bits.width() == 32 && number.scale == 1 && operand.kind != OperandKind::address;
  if (is_whole_word && value >= INT32_MIN && value <= UINT32_MAX) {
    return number.bits.set(word, std::uint32_t(value));
  }
  return number.set(word, value);
}

std::optional<Word> write_number(const NumberField& field, const Operand& operand, Word word) {
  const Number& to = field.number;
  switch (field.role) {
    case Role::reg: return to.set(word, number(operand.reg));
    case Role::uniform: return to.set(word, unsigned(operand.uniform));
    case Role::descriptor:
      return operand.descriptor ? to.set(word, unsigned(*operand.descriptor)) : std::nullopt;
    case Role::predicate: return to.set(word, operand.predicate);
    case Role::bank: return to.set(word, operand.bank);
    case Role::value: break;
  }
  return write_value(to, operand, word);
}

/// How far the parts of a form have accounted for the instruction.
struct Progress {
  Draft draft;
  std::span<const Modifier> modifiers_left;  ///< of the head, or of `operand`
  std::span<const Operand> operands_left;
  const Operand* operand = nullptr;
  unsigned signs = 0, signs_wanted = 0;

  bool is_between_operands() const { return modifiers_left.empty() && signs == signs_wanted; }

  void begin(const Operand& next) {
    operand = &next;
    modifiers_left = {next.suffixes.begin(), next.suffixes.end()};
    signs = 0;
    signs_wanted = signs_of(next);
  }

  void begin_next_operand() {
    begin(operands_left.front());
    operands_left = operands_left.subspan(1);
  }

  bool allows(const Alternative& alternative, Word mask) const {
    const Modifiers& modifiers = alternative.modifiers;
    return alternative.is_valid && (alternative.signs & ~signs_wanted) == 0 &&
           modifiers.size() <= modifiers_left.size() &&
           std::equal(modifiers.begin(), modifiers.end(), modifiers_left.begin()) &&
           ((alternative.bits ^ draft.word) & draft.settled & mask) == 0;
  }

  /// Takes an alternative that it allows. False if its names are not the next operands.
  bool take(const Alternative& alternative, Word mask) {
    draft = {(draft.word & ~mask) | alternative.bits, draft.settled | mask};
    modifiers_left = modifiers_left.subspan(alternative.modifiers.size());
    signs |= alternative.signs;
    for (const Operand& name : alternative.names) {
      if (!is_between_operands() || operands_left.empty()) return false;
      begin_next_operand();
      if (operand->kind != name.kind || operand->name != name.name ||
          operand->value != name.value) {
        return false;
      }
    }
    return true;
  }
};

/// Backtracks, since choices share bits, and an operand with a default may or may not be given.
std::optional<Word> fill(std::span<const Part> parts, Progress progress) {
  for (; !parts.empty(); parts = parts.subspan(1)) {
    if (const auto* choice = std::get_if<Choice>(&parts.front())) {
      for (const Alternative& alternative : choice->alternatives) {
        if (!progress.allows(alternative, choice->mask)) continue;
        Progress next = progress;
        if (!next.take(alternative, choice->mask)) continue;
        if (const auto word = fill(parts.subspan(1), next)) return word;
      }
      return std::nullopt;
    }
    if (const auto* field = std::get_if<NumberField>(&parts.front())) {
      const auto word = write_number(*field, *progress.operand, progress.draft.word);
      const auto draft = word ? progress.draft.with(*word, field->mask) : std::nullopt;
      if (!draft) return std::nullopt;
      progress.draft = *draft;
      continue;
    }
    const auto& start = std::get<OperandStart>(parts.front());
    if (!progress.is_between_operands()) return std::nullopt;
    if (!progress.operands_left.empty() && fits(progress.operands_left.front(), start)) {
      Progress next = progress;
      next.begin_next_operand();
      if (const auto word = fill(parts.subspan(1), next)) return word;
    }
    if (!start.if_left_out) return std::nullopt;
    progress.begin(*start.if_left_out);
  }
  const bool is_complete = progress.is_between_operands() && progress.operands_left.empty();
  return is_complete ? std::optional(progress.draft.word) : std::nullopt;
}

bool has_room_for(const Syntax& syntax, std::span<const Operand> operands) {
  const bool has_integer = (syntax.kinds & bit_if(true, OperandKind::integer)) != 0;
  const unsigned kinds = syntax.kinds | bit_if(has_integer, OperandKind::floating);
  return std::ranges::all_of(
      operands, [&](const Operand& operand) { return (kinds & bit_if(true, operand.kind)) != 0; });
}

std::optional<Word> search_forms(Arch arch, const Mnemonic& mnemonic,
                                 std::span<const Operand> operands) {
  for (const Syntax& syntax : syntaxes_of(arch, mnemonic.opcode)) {
    if (syntax.hides_register || !has_room_for(syntax, operands)) continue;
    const std::optional<Word> word =
        fill(syntax.parts,
             {syntax.start, {mnemonic.modifiers.begin(), mnemonic.modifiers.end()}, operands});
    // Another form may fill a hole in this one.
    if (word && find_form(arch, *word) == syntax.form) return *word | kNewControlBits;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Word> encode(Arch arch, const Mnemonic& mnemonic, std::span<const Operand> operands) {
  static constinit EncodingCache cache;
  const EncodingCache::Key key(arch, mnemonic, operands);
  if (const Word* known = cache.find(key)) return *known;
  const std::optional<Word> word = search_forms(arch, mnemonic, operands);
  if (word) cache.insert(key, *word);
  return word;
}

}  // namespace ffmafix::isa
