#include "rewriter/isa/encode.hpp"

namespace ffmafix::isa {
namespace {

constexpr Field kZeroWins{76, 1};
constexpr Field kSaturate{77, 1};
constexpr Field kRounding{78, 2};
constexpr Field kFlush{80, 1};
constexpr Field kProductScale{84, 3};
constexpr unsigned kUnscaled = 4;

constexpr Field kCombine{74, 2};
constexpr Field kCompare{76, 4};
constexpr Field kPredicateOut{81, 3};
constexpr Field kSecondPredicateOut{84, 3};
constexpr Field kPredicateIn{87, 3};
constexpr Field kPredicateInNegated{90, 1};

constexpr Field kMoveLanes{72, 4};
constexpr unsigned kAllLanes = 0xf;

constexpr Field kDotASigned{73, 1};
constexpr Field kDotBSigned{74, 1};
constexpr Field kDotNegateC{75, 1};
constexpr Field kDotShape{76, 2};

constexpr Field kLocalOffset{40, 24};
constexpr Field kAccessSize{73, 3};
constexpr unsigned kOneWord = 4, kFourWords = 6;

constexpr unsigned kMovOperation = 0x002, kImadOperation = 0x024;
constexpr unsigned kIadd3Immediate = 0x810, kViaddImmediate = 0x836, kHalfMoveImmediate = 0x435;
constexpr unsigned kStoreLocal = 0x387, kLoadLocal = 0x983;

/// `modifiers` are bits 64 and up, as nvdisasm prints them.
constexpr Word blank(unsigned opcode, std::uint64_t modifiers = 0) {
  constexpr std::uint64_t kStallOneWithoutScoreboards = 0x000fe20000000000;
  return kGuard.set(make_word(opcode, modifiers | kStallOneWithoutScoreboards), 7);
}

constexpr Word writing(Reg dest, unsigned opcode, std::uint64_t modifiers = 0) {
  return kDest.set(blank(opcode, modifiers), number(dest));
}

/// For instructions without a third source, whose narrow field stays 0.
Word with_two_sources(Word word, Source a, Source b) { return with_sources(word, {a, b, Reg{0}}); }

/// An adder's second source is in the wide field, under the forms that others use for the third.
Word with_addends(Word word, Source a, Source c) {
  return c.is_reg() ? with_two_sources(word, a, c) : with_sources(word, {a, Reg{0}, c});
}

Word with_condition(Word word, Condition condition) {
  return kPredicateInNegated.set(kPredicateIn.set(word, number(condition.pred)), condition.negated);
}

Word with_mode(Word word, FloatMode mode) {
  word = kRounding.set(word, unsigned(mode.rounding));
  return kSaturate.set(kZeroWins.set(kFlush.set(word, mode.flush), mode.zero_wins), mode.saturate);
}

Word local_access(unsigned opcode, std::int32_t offset) {
  constexpr std::uint64_t kWordWithDefaultCaching = 0x100800;
  const Word word = blank(opcode, kWordWithDefaultCaching);
  return with_local_offset(kSourceA.set(word, number(Reg::stack_pointer)), offset);
}

}  // namespace

Ffma decode_fp32(Word word) {
  Sources sources = sources_of(word);
  if (kOperation.get(word) == kFaddOperation && sources.c.is_reg()) sources.c = sources.b;
  return {Reg(kDest.get(word)), sources.a, sources.b, sources.c,
          FloatMode{Rounding(kRounding.get(word)), kFlush.get(word) != 0, kZeroWins.get(word) != 0,
                    kSaturate.get(word) != 0}};
}

std::array<Reg, 3> fp32_source_registers(Word word) {
  const Ffma operands = decode_fp32(word);
  const auto reg = [](const Source& source) { return source.is_reg() ? source.reg() : Reg::zero; };
  const auto operation = kOperation.get(word);
  return {reg(operands.a), operation == kFaddOperation ? Reg::zero : reg(operands.b),
          operation == kFmulOperation ? Reg::zero : reg(operands.c)};
}

Condition guard_of(Word word) { return {Pred(kGuard.get(word)), kGuardNegated.get(word) != 0}; }

Word guarded(Word word, Condition guard) {
  return kGuardNegated.set(kGuard.set(word, number(guard.pred)), guard.negated);
}

Word fmul(Reg dest, Source a, Source b, FloatMode mode) {
  const Word word = kProductScale.set(writing(dest, kFmulOperation), kUnscaled);
  return with_two_sources(with_mode(word, mode), a, b);
}

Word fadd(Reg dest, Source a, Source c, FloatMode mode) {
  mode.flush = mode.flushes();
  mode.zero_wins = false;
  return with_addends(with_mode(writing(dest, kFaddOperation), mode), a, c);
}

Word fsetp(Pred dest, Compare compare, Source a, Source b, Combine combine, Condition other) {
  Word word = with_two_sources(blank(0x00b), a, b);
  word = kCombine.set(kCompare.set(word, unsigned(compare)), unsigned(combine));
  word = kSecondPredicateOut.set(kPredicateOut.set(word, number(dest)), number(Pred::always));
  return with_condition(word, other);
}

Word mov(Reg dest, Source source) {
  assert(source == source.plain());
  return with_two_sources(kMoveLanes.set(writing(dest, kMovOperation), kAllLanes), Reg{0}, source);
}

Word add_integer(Reg dest, Reg a, std::int32_t value) {
  constexpr std::uint64_t kWithoutCarries = 0x07ffe000;
  return with_sources(writing(dest, kIadd3Immediate, kWithoutCarries),
                      {a, Source::immediate(std::uint32_t(value)), Reg::zero});
}

Word bitwise_and(Reg dest, Reg a, std::uint32_t mask) {
  constexpr std::uint64_t kAAndBWithoutPredicates = 0x078ec000;
  return with_sources(writing(dest, 0x012, kAAndBWithoutPredicates),
                      {a, Source::immediate(mask), Reg::zero});
}

Word test_bits(Pred dest, Reg a, std::uint32_t mask) {
  return kPredicateOut.set(bitwise_and(Reg::zero, a, mask), number(dest));
}

Word select(Reg dest, Reg if_true, Source if_false, Condition condition) {
  return with_condition(with_two_sources(writing(dest, 0x007), if_true, if_false), condition);
}

Word vote_any(Pred dest, Condition source) {
  constexpr std::uint64_t kAny = 0x100;
  return with_condition(kPredicateOut.set(writing(Reg::zero, 0x806, kAny), number(dest)), source);
}

Word ballot(Reg dest, Condition source) {
  return kDest.set(vote_any(Pred::always, source), number(dest));
}

Word widen(Reg dest, Source source) {
  constexpr std::uint64_t kF64FromF32 = 0x201800;
  assert(source.is_reg());
  return with_two_sources(writing(dest, 0x110, kF64FromF32), Reg{0}, source);
}

Word narrow(Reg dest, Reg source, Rounding rounding) {
  constexpr std::uint64_t kF32FromF64 = 0x301000;
  return with_two_sources(kRounding.set(writing(dest, 0x110, kF32FromF64), unsigned(rounding)),
                          Reg{0}, source);
}

Word dmul(Reg dest, Reg a, Reg b) { return with_two_sources(writing(dest, 0x028), a, b); }

Word dadd(Reg dest, Reg a, Reg c, Rounding rounding) {
  return with_sources(kRounding.set(writing(dest, 0x029), unsigned(rounding)), {a, Reg{0}, c});
}

DotProduct decode_dp4a(Word word) {
  const Sources sources = sources_of(word);
  Source addend = sources.c.plain();
  addend.negate = kDotNegateC.get(word) != 0;
  return {.dest = Reg(kDest.get(word)),
          .a = {sources.a.plain(), kDotASigned.get(word) != 0},
          .b = {sources.b.plain(), kDotBSigned.get(word) != 0},
          .c = addend};
}

/// A selector's nibble picks a byte, a zero from the third source, or with bit 3 a byte's sign.
Word widen_bytes(Reg dest, Reg bytes, bool is_signed, Half half) {
  const std::uint32_t low = is_signed ? 0x9180 : 0x4140, high = is_signed ? 0xb3a2 : 0x4342;
  return with_sources(writing(dest, 0x016),
                      {bytes, Source::immediate(half == Half::low ? low : high), Reg::zero});
}

Word dp2a(const DotProduct& product, Half half, Reg dest, Reg widened, Source addend) {
  Word word = with_sources(writing(dest, 0x026), {widened, product.b.source, addend.plain()});
  word = kDotBSigned.set(kDotASigned.set(word, product.a.is_signed), product.b.is_signed);
  return kDotShape.set(kDotNegateC.set(word, addend.negate), half == Half::low ? 1 : 3);
}

Word store_to_stack(std::int32_t offset, Reg source) {
  return kWideRegister.set(local_access(kStoreLocal, offset), number(source));
}

Word load_from_stack(Reg dest, std::int32_t offset) {
  return kDest.set(local_access(kLoadLocal, offset), number(dest));
}

Word relative_to(Word stack_access, UniformReg base) {
  constexpr unsigned kStoreLocalWithUniform = 0x987;
  const Word word = kUniformFlag.set(kSourceA.set(stack_access, number(Reg::zero)), 1);
  if (kOpcode.get(word) == kLoadLocal) return kWideRegister.set(word, unsigned(base));
  return kNarrowRegister.set(kOpcode.set(word, kStoreLocalWithUniform), unsigned(base));
}

Word load_uniform(UniformReg dest, std::uint32_t offset) {
  constexpr Field kConstantOffset{38, 16};
  const Word word = kAccessSize.set(kDest.set(blank(0xab9), unsigned(dest)), kOneWord);
  return kConstantOffset.set(word, offset);
}

std::optional<LocalAccess> decode_local_access(Word word) {
  const bool is_store = kOpcode.get(word) == kStoreLocal;
  if ((!is_store && kOpcode.get(word) != kLoadLocal) || kUniformFlag.get(word) != 0) {
    return std::nullopt;
  }
  const auto size = kAccessSize.get(word);
  return LocalAccess{.is_store = is_store,
                     .base = Reg(kSourceA.get(word)),
                     .offset = std::int32_t(kLocalOffset.get_signed(word)),
                     .data = Reg((is_store ? kWideRegister : kDest).get(word)),
                     .words = size >= kOneWord && size <= kFourWords ? 1U << (size - kOneWord) : 0};
}

Word with_local_offset(Word word, std::int32_t offset) {
  return kLocalOffset.set_signed(word, offset);
}

std::optional<Source> moved_value(Word word) {
  const auto operation = kOperation.get(word);
  if (operation != kMovOperation && operation != kImadOperation &&
      kOpcode.get(word) != kHalfMoveImmediate)
    return std::nullopt;
  const Sources sources = sources_of(word);
  const bool zero_product = sources.a.is(Reg::zero) && sources.b.is(Reg::zero);
  if (operation == kMovOperation && kMoveLanes.get(word) == kAllLanes) {
    return sources.b.plain();
  }
  if (kOpcode.get(word) == kHalfMoveImmediate && zero_product && sources.a.negate) return sources.c;
  // IMAD keeps its carry-in flag and the addend's negation where FFMA has the addend's modifiers.
  if (operation == kImadOperation && zero_product && sources.c == sources.c.plain() &&
      !sources.b.absolute) {
    return sources.c;
  }
  return std::nullopt;
}

std::optional<std::int32_t> stack_adjustment(Word word) {
  const Sources sources = sources_of(word);
  const bool adds = (kOpcode.get(word) == kIadd3Immediate && sources.c.is(Reg::zero)) ||
                    kOpcode.get(word) == kViaddImmediate;
  if (!adds || !is_unguarded(word) || Reg(kDest.get(word)) != Reg::stack_pointer ||
      !sources.a.is(Reg::stack_pointer)) {
    return std::nullopt;
  }
  return std::int32_t(sources.b.bits);
}

Word nop() { return blank(0x918); }

Word branch() { return with_condition(blank(0x947), {}); }

Word call() {
  constexpr std::uint64_t kNoIncrement = 0x400000;
  return with_condition(blank(0x944, kNoIncrement), {});
}

Word return_to(Reg address) {
  constexpr std::uint64_t kNoDecrement = 0x400000;
  return with_condition(kSourceA.set(blank(0x950, kNoDecrement), number(address)), {});
}

}  // namespace ffmafix::isa
