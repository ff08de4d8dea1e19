#include "rewriter/check/machine.hpp"

#include <algorithm>
#include <numeric>

#include "rewriter/check/arithmetic.hpp"

namespace ffmafix::check {
namespace {

using isa::Field;
using isa::Word;

constexpr Field kGuardWithSign{12, 4}, kPredicateIn{87, 4}, kPredicateOut{81, 3};
constexpr Field kNegateA{72, 1}, kAbsoluteA{73, 1}, kAbsoluteNarrow{74, 1}, kNegateNarrow{75, 1};
constexpr Field kAbsoluteWide{62, 1}, kNegateWide{63, 1};
constexpr Field kUniformRegister{32, 6}, kConstantAddress{40, 19};

enum class Kind {
  fmul,
  fadd,
  idp,
  fsetp,
  lop3,
  sel,
  mov,
  prmt,
  vote,
  widen,
  narrow,
  dmul,
  dadd,
  nop
};

/// An instruction that we model, if its modifiers outside `free` are `fixed`.
struct Model {
  unsigned operation;
  std::uint32_t fixed, free;
  Kind kind;
};

constexpr Model kModels[] = {
    {0x020, 0x04000, 0x001f3, Kind::fmul},  // without a scale
    {0x021, 0x00000, 0x001e3, Kind::fadd},   {0x026, 0x00000, 0x0003e, Kind::idp},
    {0x00b, 0x07000, 0x78eff, Kind::fsetp},  // with one result
    {0x012, 0x78000, 0x00eff, Kind::lop3},   // without a predicate operand
    {0x007, 0x00000, 0x78000, Kind::sel},    {0x002, 0x0000f, 0x00000, Kind::mov},
    {0x016, 0x00000, 0x00000, Kind::prmt},   {0x006, 0x00001, 0x78e00, Kind::vote},  // .ANY
    {0x110, 0x02018, 0x00000, Kind::widen},                                          // F2F.F64.F32
    {0x110, 0x03010, 0x000c0, Kind::narrow},                                         // F2F.F32.F64
    {0x028, 0x00000, 0x000c0, Kind::dmul},   {0x029, 0x00000, 0x000c0, Kind::dadd},
    {0x118, 0x00000, 0x00000, Kind::nop},
};

const Model* model_of(Word word) {
  const auto* model = std::ranges::find_if(kModels, [&](const Model& row) {
    return row.operation == isa::kOperation.get(word) &&
           (kModifiers.get(word) & ~row.free) == row.fixed;
  });
  return model == std::end(kModels) ? nullptr : model;
}

Input with_signs(Input input, Field negate, Field absolute, Word word) {
  return {input.value, negate.get(word) != 0, absolute.get(word) != 0};
}

Input plain(Input input) { return {input.value}; }

/// The forms in which the wide field holds C rather than B.
bool has_wide_addend(Word word) {
  const std::uint64_t form = isa::kForm.get(word);
  return form == 2 || form == 3 || form == 7;
}

/// We model conversions and FP64 on registers only, and signs only where a float is widened.
bool has_plain_register_source(Word word, Kind kind) {
  if (kind == Kind::widen) word = kNegateWide.set(kAbsoluteWide.set(word, 0), 0);
  return isa::kForm.get(word) == 1 && isa::kWide.get(word) == isa::kWideRegister.get(word);
}

}  // namespace

Machine::Machine(Terms& terms) : terms_(&terms) {
  std::iota(registers_.begin(), registers_.end(), 0);
}

Input Machine::general(std::uint64_t number) const {
  return {isa::Reg(number) == isa::Reg::zero ? terms_->immediate(0) : registers_[number]};
}

/// `field` has a predicate's number and then its negation.
Input Machine::predicate(Field field, Word word) const {
  const std::uint64_t number = field.get(word) % 8;
  return {isa::Pred(number) == isa::Pred::always ? terms_->immediate(1)
                                                 : registers_[kPredicateSlots + number],
          field.get(word) >= 8};
}

Input Machine::guard(const Instruction& instruction) const {
  return predicate(kGuardWithSign, instruction.word);
}

Input Machine::wide_source(const Instruction& instruction) const {
  const Word word = instruction.word;
  const std::uint64_t form = isa::kForm.get(word);
  if (form == 2 || form == 4) {
    if (instruction.relocation == 0)
      return {terms_->immediate(std::uint32_t(isa::kWide.get(word)))};
    return {terms_->constant(isa::kWide.get(word) << 32 | instruction.relocation)};
  }
  const Slot uniform = kUniformSlots + Slot(kUniformRegister.get(word));
  Input source = form == 1 ? general(isa::kWideRegister.get(word)) : Input{registers_[uniform]};
  if (form == 3 || form == 5) {
    // A bank in a pair of uniform registers is the same as long as neither is written again.
    const Value bank = isa::kUniformFlag.get(word) != 0
                           ? std::max(registers_[uniform], registers_[uniform + 1])
                           : 0;
    const std::uint64_t origin =
        std::uint64_t{bank} * 2 + std::uint64_t{instruction.relocation} * (1ULL << 24);
    source.value = terms_->constant(1ULL << 63 | origin << kConstantAddress.width |
                                    kConstantAddress.get(word));
  }
  return with_signs(source, kNegateWide, kAbsoluteWide, word);
}

/// A, B and C, with the signs that FP32 instructions have.
std::array<Input, 3> Machine::sources(const Instruction& instruction) const {
  const Word word = instruction.word;
  const Input a = with_signs(general(isa::kSourceA.get(word)), kNegateA, kAbsoluteA, word);
  const Input narrow =
      with_signs(general(isa::kNarrowRegister.get(word)), kNegateNarrow, kAbsoluteNarrow, word);
  const Input wide = wide_source(instruction);
  return has_wide_addend(word) ? std::array{a, narrow, wide} : std::array{a, wide, narrow};
}

Input Machine::pair(Field field, Word word) const {
  const std::uint64_t first = field.get(word);
  if (first % 2 != 0) return {terms_->unknown()};
  return {terms_->add({.op = Op::pair, .inputs = {general(first), general(first + 1)}})};
}

Term Machine::arithmetic(const Instruction& instruction) const {
  constexpr std::uint32_t kFloatModes = 0x1f0, kDotModes = 0x36;
  const auto modifiers = std::uint32_t(kModifiers.get(instruction.word));
  const auto [a, b, c] = sources(instruction);
  const isa::Opcode opcode = instruction.effects.opcode;
  if (opcode == isa::Opcode::idp)
    return {
        Op::dot_product, modifiers & kDotModes, {plain(a), plain(b), Input{c.value, c.negated}}};
  if (opcode == isa::Opcode::ffma) return {Op::ffma, modifiers & kFloatModes, {a, b, c}};
  return {opcode == isa::Opcode::fmul ? Op::fmul : Op::fadd,
          modifiers & kFloatModes,
          {a, wide_source(instruction)}};
}

/// A predicate that was put into a register as one of two constants comes back as itself.
Value Machine::test_for_zero(Value value) const {
  const Term logic = (*terms_)[value];
  const Term choice = (*terms_)[logic.inputs[0].value];
  const auto constant = [&](const Input& input) {
    const Term& term = (*terms_)[input.value];
    return term.op == Op::immediate ? std::optional(term.bits) : std::nullopt;
  };
  const auto b = constant(logic.inputs[1]), c = constant(logic.inputs[2]);
  if (choice.op == Op::select && b && c) {
    const bool negated = choice.inputs[2].negated;
    const auto if_set = constant(choice.inputs[negated ? 1 : 0]),
               if_clear = constant(choice.inputs[negated ? 0 : 1]);
    if (if_set && if_clear && compute(logic, {*if_set, *b, *c}) != 0 &&
        compute(logic, {*if_clear, *b, *c}) == 0) {
      return choice.inputs[2].value;
    }
  }
  return terms_->add({.op = Op::is_nonzero, .inputs = {Input{value}}});
}

void Machine::write(const Instruction& instruction, Slot slot, Value value) {
  if (register_in(slot).empty()) return;
  registers_[slot] = isa::is_unguarded(instruction.word)
                         ? value
                         : terms_->select(guard(instruction), value, registers_[slot]);
}

void Machine::write_pair(const Instruction& instruction, const Term& term) {
  const auto first = Slot(isa::kDest.get(instruction.word));
  const Input whole{first % 2 == 0 ? terms_->add(term) : terms_->unknown()};
  write(instruction, first, terms_->add({.op = Op::low, .inputs = {whole}}));
  write(instruction, std::min(first + 1, Slot(isa::Reg::zero)),
        terms_->add({.op = Op::high, .inputs = {whole}}));
}

Value Machine::result(const Instruction& instruction) const {
  if (model_of(instruction.word)->kind <= Kind::idp) return terms_->add(arithmetic(instruction));
  Machine after = *this;
  const auto dest = Slot(isa::kDest.get(instruction.word));
  return after.execute(instruction) ? after[dest] : terms_->unknown();
}

bool Machine::models(Word word) { return model_of(word) != nullptr; }

bool Machine::execute(const Instruction& instruction) {
  const Word word = instruction.word;
  const Model* model = model_of(word);
  if (model == nullptr) return false;
  const Kind kind = model->kind;
  if (kind >= Kind::widen && kind != Kind::nop && !has_plain_register_source(word, kind))
    return false;
  const auto dest = Slot(isa::kDest.get(word));
  const Slot flag = kPredicateSlots + Slot(kPredicateOut.get(word));
  const auto modifiers = std::uint32_t(kModifiers.get(word) & model->free);
  const auto give = [&](Slot slot, const Term& term) {
    write(instruction, slot, terms_->add(term));
  };
  if (kind <= Kind::idp) {
    give(dest, arithmetic(instruction));
    return true;
  }
  const auto [a, b, c] = sources(instruction);
  const Input condition = predicate(kPredicateIn, word);
  switch (kind) {
    case Kind::fsetp: give(flag, {Op::compare, modifiers & 0xfc, {a, b, condition}}); break;
    case Kind::lop3: {
      if (dest != Slot(isa::Reg::zero) && !register_in(flag).empty() && !isa::is_unguarded(word))
        return false;
      const Value result =
          terms_->add({Op::logic, modifiers & 0xff, {plain(a), plain(b), plain(c)}});
      write(instruction, dest, result);
      if (register_in(flag).empty()) break;
      constexpr std::uint32_t kAnd = 0xc0;
      const std::optional<Value> vote = terms_->vote_of(a.value);
      const bool tests_ballot =
          vote && (modifiers & 0xff) == kAnd && b.value == terms_->immediate(~0U);
      write(instruction, flag, tests_ballot ? *vote : test_for_zero(result));
      break;
    }
    case Kind::sel: write(instruction, dest, terms_->select(condition, a.value, b.value)); break;
    case Kind::mov: write(instruction, dest, b.value); break;
    case Kind::prmt: give(dest, {Op::permute, 0, {plain(a), plain(b), plain(c)}}); break;
    case Kind::vote: {
      const Value vote = terms_->add({Op::any_lane, 0, {condition}});
      write(instruction, dest, terms_->ballot(vote));
      write(instruction, flag, vote);
      break;
    }
    case Kind::widen: write_pair(instruction, {Op::widen, 0, {b}}); break;
    case Kind::narrow: give(dest, {Op::narrow, modifiers, {pair(isa::kWideRegister, word)}}); break;
    case Kind::dmul:
      write_pair(
          instruction,
          {Op::dmul, modifiers, {pair(isa::kSourceA, word), pair(isa::kWideRegister, word)}});
      break;
    case Kind::dadd:
      write_pair(
          instruction,
          {Op::dadd, modifiers, {pair(isa::kSourceA, word), pair(isa::kNarrowRegister, word)}});
      break;
    default: break;
  }
  return true;
}

void Machine::merge(Input condition, const Machine& other) {
  for (Slot slot = 0; slot < kSlotCount; ++slot) {
    if (registers_[slot] != other[slot])
      registers_[slot] = terms_->select(condition, other[slot], registers_[slot]);
  }
}

}  // namespace ffmafix::check
