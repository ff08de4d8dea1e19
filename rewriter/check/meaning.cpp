#include "rewriter/check/meaning.hpp"

#include <algorithm>

#include "rewriter/check/terms/arithmetic.hpp"
#include "rewriter/isa/matrix.hpp"

namespace ffmafix::check {
namespace {

using isa::Field;
using isa::Word;

constexpr Field kPredicateIn{87, 4}, kPredicateOut{81, 3};
constexpr Field kNegateA{72, 1}, kAbsoluteA{73, 1}, kAbsoluteNarrow{74, 1}, kNegateNarrow{75, 1};
constexpr Field kAbsoluteWide{62, 1}, kNegateWide{63, 1};
constexpr Field kUniformRegister{32, 6}, kConstantWord{40, 14}, kConstantBank{54, 5};

/// How an instruction's operands and results lie in its word. A is the first source register, B
/// and C are the wide and the narrow field in the order of the form, and P is a predicate.
enum class Layout : std::uint8_t {
  floats,        ///< A, B and C with their signs, as many as the operation takes
  float_sum,     ///< A and the wide field
  float_choice,  ///< A and B with their signs, and P
  float_test,    ///< likewise, for a predicate
  float_flag,    ///< likewise, for 1.0 or 0
  float_unary,   ///< B with its signs
  bits,          ///< A, B and C
  bits_choice,   ///< A, B and P
  bits_test,     ///< likewise, for a predicate
  bits_unary,    ///< B
  sum,           ///< A, B and C, each maybe negated
  sum_of_two,
  product,  ///< A and B, and C maybe negated
  wide_product,
  high_product,
  shift_add,
  logic,
  predicates,
  doubles,
  double_sum,
  widen,
  narrow,
  move,
  nothing,
  // The original's results of these stay unknown.
  vote,
  shuffle,
  lane,
  from_half,
  to_half,
  to_halves,
};

/// An instruction that we model, if its modifiers under `mask` are `fixed`. Those under `kept` go
/// into its term; the others belong to an operand, or mean nothing.
struct Model {
  unsigned operation;
  std::uint32_t mask, fixed, kept;
  Op op;
  Layout layout;
};

constexpr std::uint32_t all_but(std::uint32_t free) { return 0x7ffff & ~free; }
constexpr std::uint32_t kIn = 0x78000, kOut = 0xe00, kSecondOut = 0x7000;

// clang-format off
constexpr Model kModels[] = {
    {0x002, all_but(0),                  0x0000f,           0,     Op::copy,            Layout::move},
    {0x006, all_but(kIn | kOut),         0x00001,           0,     Op::any_lane,        Layout::vote},          // VOTE.ANY
    {0x007, all_but(kIn),                0,                 0,     Op::select,          Layout::bits_choice},
    {0x008, all_but(kIn | 0x103),        0,                 0x100, Op::float_select,    Layout::float_choice},
    {0x009, all_but(kIn | 0x303),        0,                 0x300, Op::float_extreme,   Layout::float_choice},
    {0x00a, 0,                           0,                 0x1fc, Op::compare,         Layout::float_flag},
    {0x00b, all_but(kIn | kOut | 0x1ff), kSecondOut,        0x1fc, Op::compare,         Layout::float_test},
    {0x00c, all_but(kIn | kOut | 0x07e), kSecondOut,        0x07e, Op::integer_compare, Layout::bits_test},
    {0x010, kOut | kSecondOut | 0x004,   kOut | kSecondOut, 0,     Op::add,             Layout::sum},
    {0x011, kOut | 0x104,                kOut,              0x0f8, Op::shift_add,       Layout::shift_add},     // LEA
    {0x011, kOut | 0x105,                kOut | 0x100,      0x1fa, Op::shift_add,       Layout::shift_add},     // LEA.HI
    {0x012, all_but(kOut | 0x0ff),       kIn,               0x0ff, Op::logic,           Layout::logic},
    {0x013, all_but(0),                  0,                 0,     Op::absolute,        Layout::bits_unary},
    {0x016, all_but(0),                  0,                 0,     Op::permute,         Layout::bits},
    {0x017, all_but(kIn | 0x002),        0,                 0x002, Op::integer_extreme, Layout::bits_choice},   // IMNMX
    {0x019, all_but(0x11e),              0,                 0x11e, Op::shift,           Layout::bits},
    {0x01c, kSecondOut,                  kSecondOut,        0,     Op::predicate_logic, Layout::predicates},
    {0x020, all_but(0x71f3),             0,                 0x71f0, Op::fmul,           Layout::floats},
    {0x021, all_but(0x1e3),              0,                 0x1e0, Op::fadd,            Layout::float_sum},
    {0x023, all_but(0x1ff),              0,                 0x1f0, Op::ffma,            Layout::floats},
    {0x024, 0x004,                       0,                 0,     Op::multiply_add,    Layout::product},
    {0x025, kOut | 0x00c,                kOut,              0x002, Op::multiply_wide,   Layout::wide_product},
    {0x026, all_but(0x03e),              0,                 0x036, Op::dot_product,     Layout::product},
    {0x027, kOut | 0x00c,                kOut,              0x002, Op::multiply_wide,   Layout::high_product},
    {0x028, all_but(0x003),              0,                 0,     Op::dmul,            Layout::doubles},
    {0x029, all_but(0x0cf),              0,                 0x0c0, Op::dadd,            Layout::double_sum},
    {0x02b, all_but(0x00f),              0,                 0,     Op::dfma,            Layout::doubles},
    {0x030, all_but(0x00d),              0x00040,           0,     Op::from_half,       Layout::from_half},     // HADD2.F32
    {0x036, all_but(0),                  0,                 0,     Op::add,             Layout::sum_of_two},    // VIADD
    {0x03e, all_but(0),                  0,                 0,     Op::to_half,         Layout::to_halves},     // F2FP.F16.F32.PACK_AB
    {0x045, all_but(0x0c4),              0x02010,           0x0c4, Op::to_float,        Layout::bits_unary},    // I2FP
    {0x048, all_but(kIn | 0x001),        kOut | kSecondOut, 0x001, Op::integer_extreme, Layout::bits_choice},   // VIMNMX
    {0x102, all_but(kOut | 0x003),       0,                 0,     Op::division_check,  Layout::float_test},
    {0x104, all_but(0),                  0x02008,           0,     Op::to_half,         Layout::to_half},       // F2F.F16.F32
    {0x105, all_but(0x1e1),              0x02010,           0x1e1, Op::to_integer,      Layout::float_unary},
    {0x106, all_but(0x0c4),              0x02010,           0x0c4, Op::to_float,        Layout::bits_unary},
    {0x107, all_but(0x1c0),              0x02010,           0x1c0, Op::round,           Layout::float_unary},
    {0x108, all_but(0x03c),              0,                 0x03c, Op::special,         Layout::float_unary},
    {0x110, all_but(0),                  0x02018,           0,     Op::widen,           Layout::widen},         // F2F.F64.F32
    {0x110, all_but(0x0c0),              0x03010,           0x0c0, Op::narrow,          Layout::narrow},        // F2F.F32.F64
    {0x118, all_but(0),                  0,                 0,     Op::unknown,         Layout::nothing},
    {0x119, all_but(0),                  0,                 0,     Op::lane,            Layout::lane},          // S2R of SR_LANEID
    {0x189, all_but(kOut),               0,                 0,     Op::shuffle,         Layout::shuffle},
};
// clang-format on

/// For each operation its first row, or the end.
constexpr auto kFirstModel = [] {
  std::array<std::uint8_t, 1 << isa::kOperation.width> first{};
  first.fill(std::size(kModels));
  for (std::size_t i = std::size(kModels); i-- > 0;) first[kModels[i].operation] = std::uint8_t(i);
  return first;
}();

const Model* model_of(Word word) {
  const std::uint64_t operation = isa::kOperation.get(word);
  for (const Model* row = kModels + kFirstModel[operation];
       row != std::end(kModels) && row->operation == operation; ++row) {
    if ((kModifiers.get(word) & row->mask) == row->fixed) return row;
  }
  return nullptr;
}

constexpr unsigned kRegisterForm = 1;
constexpr bool is_immediate_form(std::uint64_t form) { return form == 2 || form == 4; }
/// The forms in which the wide field holds C rather than B.
constexpr bool has_wide_addend(std::uint64_t form) { return form == 2 || form == 3 || form == 7; }

Input plain(Input input) { return {input.value}; }
Input maybe_negated(Input input) { return {input.value, input.negated}; }

/// Reads one instruction's operands from a machine, and makes the terms of its results.
class Interpreter {
 public:
  Interpreter(const Instruction& instruction, const Machine& machine, Terms& terms)
      : word_(instruction.word),
        form_(isa::kForm.get(word_)),
        relocation_(instruction.relocation),
        machine_(machine),
        terms_(terms) {}

  std::optional<Results> run(const Model& model) {
    op_ = model.op;
    bits_ = std::uint32_t(kModifiers.get(word_)) & model.kept;
    if (!adjust(model)) return std::nullopt;
    switch (model.layout) {
      case Layout::floats: return give(dest(), {a(), b(), op_ == Op::ffma ? c() : Input{}});
      case Layout::float_sum: return give(dest(), {a(), wide()});
      case Layout::float_choice: return give(dest(), {a(), b(), condition()});
      case Layout::float_test:
        return give(flag(), {a(), b(), op_ == Op::compare ? condition() : Input{}});
      case Layout::float_flag:
        return only(dest(), terms_.select({term({a(), b(), condition()})},
                                          terms_.immediate(std::bit_cast<std::uint32_t>(1.0F)),
                                          terms_.immediate(0)));
      case Layout::float_unary: return give(dest(), {b()});
      case Layout::bits: return give(dest(), {plain(a()), plain(b()), plain(c())});
      case Layout::bits_choice:
        if (op_ == Op::select)
          return only(dest(), terms_.select(condition(), a().value, b().value));
        return give(dest(), {plain(a()), plain(b()), condition()});
      case Layout::bits_test: return give(flag(), {plain(a()), plain(b()), condition()});
      case Layout::bits_unary: return give(dest(), {plain(b())});
      case Layout::sum:
        if (a().negated && b().negated) return std::nullopt;  // an illegal instruction
        return give(dest(), {maybe_negated(a()), maybe_negated(b()), maybe_negated(c())});
      case Layout::sum_of_two: return give(dest(), {plain(a()), maybe_negated(b()), zero()});
      case Layout::product: return give(dest(), {plain(a()), plain(b()), maybe_negated(c())});
      case Layout::wide_product: return give_pair(wide_product());
      case Layout::high_product: return only(dest(), part(Op::high, wide_product()));
      case Layout::shift_add: return shift_add();
      case Layout::logic: return logic();
      case Layout::predicates: return predicate_logic();
      case Layout::doubles:
        return give_pair(term({double_a(), double_b(), op_ == Op::dfma ? double_c() : Input{}}));
      case Layout::double_sum: return give_pair(term({double_a(), double_c()}));
      case Layout::widen: return give_pair(term({b()}));
      case Layout::narrow: return give(dest(), {double_b()});
      case Layout::move: return only(dest(), b().value);
      case Layout::vote: {
        const Value vote = term({condition()});
        return both(terms_.ballot(vote), vote);
      }
      case Layout::shuffle: return shuffle();
      case Layout::lane: return give(dest(), {});
      case Layout::from_half: return from_half();
      case Layout::to_half: return give(dest(), {b()});
      case Layout::to_halves: return to_halves();
      case Layout::nothing: break;
    }
    return Results{};
  }

  /// The word of constant memory that comes `words` after the one that the instruction names.
  Value constant(std::uint32_t words = 0) const {
    const auto address = std::uint32_t(kConstantBank.get(word_) << 16) +
                         4 * (std::uint32_t(kConstantWord.get(word_)) + words);
    if (isa::kUniformFlag.get(word_) == 0) {
      return relocation_ == 0 ? terms_.constant(address)
                              : terms_.indirect_constant({address, relocation_, kNoValue, 0});
    }
    const Slot bank = kUniformSlots + Slot(kUniformRegister.get(word_));
    return terms_.indirect_constant({address, relocation_, machine_[bank], machine_[bank + 1]});
  }

 private:
  /// Brings `bits_` into the term's own form, and rejects what the rows cannot tell.
  bool adjust(const Model& model) {
    constexpr Field kBelowSigns{40, 22}, kIsAlternative{65, 1};
    constexpr unsigned kUnscaled = 4, kNoCombination = 3, kSignedInVimnmx = 1;
    const bool has_linked_field =
        form_ != kRegisterForm && form_ < 6 && model.layout < Layout::nothing;
    if (relocation_ != 0 && (!has_linked_field || model.layout == Layout::predicates)) return false;
    switch (op_) {
      case Op::fmul:
        if (kScale.get(bits_) == 0) return false;
        bits_ = std::uint32_t(kScale.set(bits_, kScale.get(bits_) ^ kUnscaled));
        return true;
      case Op::compare:
      case Op::integer_compare: return kCombination.get(bits_) != kNoCombination;
      case Op::integer_extreme:
        if (bits_ == kSignedInVimnmx) bits_ = std::uint32_t(kSignedA.set(0, 1));
        return true;
      case Op::float_extreme: return kIsAlternative.get(word_) == 0;
      case Op::float_select:
        if (bits_ == 0 && a() == plain(a()) && b() == plain(b())) op_ = Op::select;
        return true;
      case Op::special:
        if (kSpecialFunction.get(bits_) > unsigned(SpecialFunction::tanh)) return false;
        [[fallthrough]];
      case Op::to_float:
      case Op::to_integer:
      case Op::round:
      case Op::to_half:
      case Op::widen:
      case Op::narrow: return form_ != kRegisterForm || kBelowSigns.get(word_) == 0;
      default: return true;
    }
  }

  Slot dest() const { return Slot(isa::kDest.get(word_)); }
  Slot flag() const { return kPredicateSlots + Slot(kPredicateOut.get(word_)); }
  Input condition() const { return machine_.predicate(kPredicateIn, word_); }
  Input zero() const { return {terms_.immediate(0)}; }

  Value general(std::uint64_t number) const {
    return number >= isa::number(isa::Reg::zero) ? terms_.immediate(0) : machine_[Slot(number)];
  }
  Input with_signs(Value value, Field negate, Field absolute) const {
    return {value, negate.get(word_) != 0, absolute.get(word_) != 0};
  }

  Input a() const { return with_signs(general(isa::kSourceA.get(word_)), kNegateA, kAbsoluteA); }
  Input b() const { return has_wide_addend(form_) ? narrow() : wide(); }
  Input c() const { return has_wide_addend(form_) ? wide() : narrow(); }
  Input narrow() const {
    return with_signs(general(isa::kNarrowRegister.get(word_)), kNegateNarrow, kAbsoluteNarrow);
  }
  Input wide() const {
    const auto bits = std::uint32_t(isa::kWide.get(word_));
    if (is_immediate_form(form_)) {
      return {relocation_ == 0 ? terms_.immediate(bits)
                               : terms_.indirect_constant({bits, relocation_, kNoValue, 1})};
    }
    const std::uint64_t uniform = kUniformRegister.get(word_);
    const Value value = form_ == kRegisterForm     ? general(isa::kWideRegister.get(word_))
                        : form_ == 3 || form_ == 5 ? constant()
                        : isa::UniformReg(uniform) == isa::UniformReg::zero
                            ? terms_.immediate(0)
                            : machine_[kUniformSlots + Slot(uniform)];
    return with_signs(value, kNegateWide, kAbsoluteWide);
  }

  Value pair_of(Value low, Value high) const {
    return terms_.add({.op = Op::pair, .inputs = {Input{low}, Input{high}}});
  }
  Value pair_in(Field field) const {
    const std::uint64_t first = field.get(word_);
    if (first % 2 != 0 && isa::Reg(first) != isa::Reg::zero) return terms_.unknown();
    return pair_of(general(first), general(first + 1));
  }
  Input double_a() const { return with_signs(pair_in(isa::kSourceA), kNegateA, kAbsoluteA); }
  Input double_b() const { return has_wide_addend(form_) ? narrow_pair() : wide_pair(); }
  Input double_c() const { return has_wide_addend(form_) ? wide_pair() : narrow_pair(); }
  Input narrow_pair() const {
    return with_signs(pair_in(isa::kNarrowRegister), kNegateNarrow, kAbsoluteNarrow);
  }
  /// An immediate is the upper half of a double.
  Input wide_pair() const {
    if (is_immediate_form(form_)) return {pair_of(zero().value, wide().value)};
    const Value value = form_ == kRegisterForm ? pair_in(isa::kWideRegister) : terms_.unknown();
    return with_signs(value, kNegateWide, kAbsoluteWide);
  }

  Value term(const std::array<Input, 3>& inputs) const { return terms_.add({op_, bits_, inputs}); }
  Value part(Op half, Value whole) const {
    return terms_.add({.op = half, .inputs = {Input{whole}}});
  }

  static Results only(Slot slot, Value value) {
    Results results;
    results.add(slot, value);
    return results;
  }
  Results give(Slot slot, const std::array<Input, 3>& inputs) const {
    return only(slot, term(inputs));
  }
  Results both(Value value, Value predicate) const {
    Results results = only(dest(), value);
    results.add(flag(), predicate);
    return results;
  }
  std::optional<Results> give_pair(Value whole) const {
    if (dest() % 2 != 0) return std::nullopt;
    Results results = only(dest(), part(Op::low, whole));
    results.add(dest() + 1, part(Op::high, whole));
    return results;
  }

  Value wide_product() const {
    if (has_wide_addend(form_)) return terms_.unknown();
    return term({plain(a()), plain(b()), Input{pair_in(isa::kNarrowRegister)}});
  }

  Results shift_add() const {
    const bool has_upper = kUpperWord.get(bits_) != 0 && kSignedA.get(bits_) == 0;
    // The shift count lies where a narrow operand would have its sign.
    const Input addend = has_wide_addend(form_) ? plain(b()) : maybe_negated(b());
    return give(dest(), {maybe_negated(a()), addend, has_upper ? plain(c()) : zero()});
  }

  Results logic() const {
    constexpr std::uint32_t kAnd = 0xc0;
    const Value result = term({plain(a()), plain(b()), plain(c())});
    if (isa::Pred(kPredicateOut.get(word_)) == isa::Pred::always) return only(dest(), result);
    const std::optional<Value> vote = terms_.vote_of(a().value);
    const bool tests_ballot = vote && bits_ == kAnd && b().value == terms_.immediate(~0U);
    return both(result, tests_ballot ? *vote : test_for_zero(terms_[result], result));
  }

  /// A predicate that was put into a register as one of two constants comes back as itself.
  Value test_for_zero(const Term logic, Value value) const {
    const Term choice = terms_[logic.inputs[0].value];
    const auto literal = [&](const Input& input) {
      const Term& term = terms_[input.value];
      return term.op == Op::immediate ? std::optional(term.bits) : std::nullopt;
    };
    const auto second = literal(logic.inputs[1]), third = literal(logic.inputs[2]);
    if (choice.op == Op::select && second && third) {
      const bool negated = choice.inputs[2].negated;
      const auto if_set = literal(choice.inputs[negated ? 1 : 0]),
                 if_clear = literal(choice.inputs[negated ? 0 : 1]);
      if (if_set && if_clear && compute(logic, {*if_set, *second, *third}) != 0 &&
          compute(logic, {*if_clear, *second, *third}) == 0) {
        return choice.inputs[2].value;
      }
    }
    return part(Op::is_nonzero, value);
  }

  std::optional<Results> predicate_logic() {
    constexpr Field kTableLow{64, 3}, kIsUniform{67, 1}, kThird{68, 4}, kTableHigh{72, 5},
        kSecond{77, 4};
    if (form_ != 4 || kIsUniform.get(word_) != 0) return std::nullopt;
    bits_ = std::uint32_t(kTableHigh.get(word_) << kTableLow.width | kTableLow.get(word_));
    return give(flag(), {condition(), machine_.predicate(kSecond, word_),
                         machine_.predicate(kThird, word_)});
  }

  /// One source must be -RZ, and the other a half without signs.
  std::optional<Results> from_half() {
    constexpr Field kHalfOfA{74, 2}, kHalfOfB{60, 2}, kUnusedInB{40, 20};
    constexpr unsigned kTwoFloats = 1, kLowHalf = 2;
    const bool takes_a = !a().negated;
    const std::uint64_t half = (takes_a ? kHalfOfA : kHalfOfB).get(word_);
    const Input chosen = takes_a ? a() : wide(), other = takes_a ? wide() : a();
    if (form_ != kRegisterForm || kUnusedInB.get(word_) != 0 || half < kLowHalf ||
        (takes_a ? kHalfOfB : kHalfOfA).get(word_) == kTwoFloats || chosen != plain(chosen) ||
        other != !zero())
      return std::nullopt;
    bits_ = std::uint32_t(half - kLowHalf);
    return give(dest(), {chosen});
  }

  std::optional<Results> to_halves() {
    if (form_ != kRegisterForm || wide() != plain(wide())) return std::nullopt;
    const Input low{term({wide()})}, high{term({a()})};
    op_ = Op::permute;
    return give(dest(), {low, Input{terms_.immediate(0x5410)}, high});
  }

  Results shuffle() {
    constexpr Field kClamp{40, 13}, kLane{53, 5}, kMode{58, 2};
    const auto literal = [&](Field field) {
      return terms_.immediate(std::uint32_t(field.get(word_)));
    };
    const Value lane = form_ >= 4 ? literal(kLane) : general(isa::kWideRegister.get(word_));
    const Value clamp = form_ == 2 || form_ == 7 ? literal(kClamp) : narrow().value;
    bits_ = std::uint32_t(kMode.get(word_));
    return both(term({plain(a()), Input{lane}, Input{clamp}}), terms_.unknown());
  }

  const Word word_;
  const std::uint64_t form_;
  const std::uint32_t relocation_;
  const Machine& machine_;
  Terms& terms_;
  Op op_ = Op::unknown;
  std::uint32_t bits_ = 0;
};

/// UMOV, ULDC and LDC of a fixed address, CS2R of zero, and HFMA2.MMA of -0 * 0 and an immediate.
std::optional<Results> loaded_constants(const Instruction& instruction, const Machine& machine,
                                        Terms& terms) {
  constexpr unsigned kUniformMove = 0x882, kUniformLoad = 0xab9, kLoad = 0xb82, kClear = 0x805,
                     kHalfMove = 0x435;
  constexpr std::uint64_t kOneWord = 0x8, kTwoWords = 0xa, kZeroPair = 0x1ff;
  constexpr Field kUniformDest{16, 6}, kWithinWord{38, 2};
  const Word word = instruction.word;
  if (!instruction.effects.reads.empty() || !isa::is_unguarded(word) || instruction.relocation != 0)
    return std::nullopt;
  const std::uint64_t opcode = isa::kOpcode.get(word), modifiers = kModifiers.get(word);
  const Slot dest = opcode == kUniformMove || opcode == kUniformLoad
                        ? kUniformSlots + Slot(kUniformDest.get(word))
                        : Slot(isa::kDest.get(word));
  Results results;
  if (opcode == kUniformMove || (opcode == kHalfMove && modifiers == kNegateA.set(0, 1) >> 72)) {
    // HFMA2 makes a NaN canonical.
    const auto bits = std::uint32_t(isa::kWide.get(word));
    if (opcode == kHalfMove && ((bits & 0x7fff) > 0x7c00 || (bits >> 16 & 0x7fff) > 0x7c00))
      return std::nullopt;
    results.add(dest, terms.immediate(bits));
  } else if (opcode == kClear && modifiers == kZeroPair) {
    for (const Slot slot : {dest, dest + 1}) results.add(slot, terms.immediate(0));
  } else if ((opcode == kUniformLoad || opcode == kLoad) && kWithinWord.get(word) == 0 &&
             isa::kUniformFlag.get(word) == 0 &&
             (modifiers == kOneWord || modifiers == kTwoWords)) {
    for (unsigned i = 0; i < (modifiers == kTwoWords ? 2 : 1); ++i)
      results.add(dest + i, Interpreter(instruction, machine, terms).constant(i));
  } else {
    return std::nullopt;
  }
  return results;
}

/// The instruction tables are a second opinion on what an instruction writes.
bool agrees_with_tables(const Results& results, const isa::Effects& effects) {
  unsigned count = 0;
  bool agrees = !effects.writes_partly;
  for_each_slot(effects.writes, [&](Slot slot) {
    agrees = agrees && count < results.size() && results.begin()[count++].slot == slot;
  });
  return agrees && count == results.size();
}

}  // namespace

std::optional<Results> results_of_inserted(const Instruction& instruction, const Machine& machine,
                                           Terms& terms) {
  const Model* model = model_of(instruction.word);
  std::optional<Results> results =
      model == nullptr ? std::nullopt : Interpreter(instruction, machine, terms).run(*model);
  if (results && !agrees_with_tables(*results, instruction.effects)) results.reset();
  return results;
}

std::optional<Results> results_of_original(const Instruction& instruction, const Machine& machine,
                                           Terms& terms) {
  const Model* model = model_of(instruction.word);
  if (model != nullptr && model->layout >= Layout::vote) return std::nullopt;
  const Value first_new = terms.size();
  const std::optional<Results> results = model != nullptr
                                             ? Interpreter(instruction, machine, terms).run(*model)
                                             : loaded_constants(instruction, machine, terms);
  if (!results || !agrees_with_tables(*results, instruction.effects)) return std::nullopt;
  Results fresh;
  for (const auto& [slot, value] : *results) {
    const bool is_new = value >= first_new && input_count(terms[value].op) != 0;
    fresh.add(slot, is_new ? value : terms.add({.op = Op::copy, .inputs = {Input{value}}}));
  }
  return fresh;
}

bool may_be_modelled(Word word) {
  return kFirstModel[isa::kOperation.get(word)] != std::size(kModels) ||
         isa::decode_matrix_product(word);
}

}  // namespace ffmafix::check
