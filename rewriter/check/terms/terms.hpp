#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "rewriter/check/terms/slots.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::check {

/// A position in `Terms`. Two equal ones stand for the same value in every run.
using Value = std::uint32_t;
inline constexpr Value kNoValue = ~Value{0};

/// Sorted by the number of inputs. A predicate is 0 or 1.
enum class Op : std::uint8_t {
  unknown,  ///< what a register held at the start, or what an instruction gave that we do not model
  immediate,  ///< `bits`
  constant,   ///< a word of constant memory; `bits` is its bank << 16 | its offset, or kIndirect
  lane,       ///< SR_LANEID

  copy,  ///< the original has moved its input, or a literal, into a register
  is_nonzero,
  any_lane,    ///< VOTE.ANY
  special,     ///< MUFU, by kSpecialFunction
  round,       ///< FRND
  to_integer,  ///< F2I, to 32 bits
  to_float,    ///< I2F, from 32 bits
  absolute,    ///< IABS
  from_half,   ///< HADD2.F32 of the half that `bits` numbers
  to_half,     ///< to nearest, into the lower half
  widen,
  narrow,
  low,
  high,

  /// A value of the rewrite, the second input, that has been accepted for one of the original, the
  /// first. They may differ as far as the promise allows.
  stand_in,
  fmul,
  fadd,
  dmul,
  dadd,
  pair,            ///< 64 bits from a low and a high word
  division_check,  ///< FCHK: whether the quotient needs the slow path

  ffma,
  dfma,
  add,            ///< IADD3
  multiply_add,   ///< IMAD
  multiply_wide,  ///< IMAD.WIDE, whose addend is a pair
  shift,          ///< SHF of the first and the third input, by the second
  shift_add,      ///< LEA
  logic,          ///< LOP3
  permute,
  dot_product,
  shuffle,          ///< SHFL of a value, by a lane and a clamp; `bits` is its mode
  predicate_logic,  ///< PLOP3

  // Here the third input is a predicate.
  select,           ///< the first input if the third holds, else the second
  float_select,     ///< the same with signs, or with flushing
  compare,          ///< FSETP of the first two inputs, combined with the third
  integer_compare,  ///< ISETP
  float_extreme,    ///< FMNMX: the minimum if the third input holds
  integer_extreme,
};

constexpr unsigned input_count(Op op) {
  return op < Op::copy ? 0 : op < Op::stand_in ? 1 : op < Op::ffma ? 2 : 3;
}

constexpr bool is_predicate_input(Op op, unsigned input) {
  return op == Op::any_lane || op == Op::predicate_logic || (op >= Op::select && input == 2);
}

struct Input {
  Value value = 0;
  bool negated = false;  ///< a number's sign, or a predicate's truth
  bool absolute = false;

  Input operator!() const { return {value, !negated, absolute}; }
  bool operator==(const Input&) const = default;
};

/// The immediate 1, which PT stands for.
inline constexpr Input kAlways{kSlotCount + 1};

/// An instruction's modifiers as they lie in its word, from bit 72 on.
inline constexpr isa::Field kModifiers{72, 19};
inline constexpr isa::Field kTruthTable{0, 8}, kCombination{2, 2}, kComparison{4, 4};
inline constexpr isa::Field kZeroWins{4, 1}, kSaturates{5, 1}, kRounding{6, 2}, kFlushes{8, 1};
inline constexpr isa::Field kKeepsNan{9, 1}, kNanGivesZero{5, 1}, kSpecialFunction{2, 4};
inline constexpr isa::Field kSignedResult{0, 1}, kSignedA{1, 1}, kSignedB{2, 1}, kDotShape{4, 2};
inline constexpr isa::Field kShiftType{1, 2}, kWraps{3, 1}, kShiftsRight{4, 1}, kUpperWord{8, 1};
inline constexpr isa::Field kShiftCount{3, 5};
/// Unlike the word, a term has the power of two by which FMUL scales as a signed number.
inline constexpr isa::Field kScale{12, 3};

enum class SpecialFunction { cos, sin, ex2, lg2, rcp, rsq, rcp64h, rsq64h, sqrt, tanh };

struct Term {
  Op op = Op::unknown;
  std::uint32_t bits = 0;  ///< an immediate, or those modifiers that do not belong to an input
  std::array<Input, 3> inputs{};
};

/// The values of some code. A term's inputs come before it. The first `kSlotCount` are unknown, for
/// registers of which nothing is known.
class Terms {
 public:
  static constexpr std::uint32_t kIndirect = ~0U;

  Terms() { clear(); }
  void clear();

  const Term& operator[](Value value) const { return terms_[value]; }
  Value size() const { return size_; }

  /// The original is run first. Call this when it has ended.
  void end_original() { original_end_ = size(); }
  bool is_original(Value value) const { return value < original_end_; }

  /// Inlined, it builds the term in place; a copy of one that was just built stalls the processor.
  [[gnu::always_inline]] Value add(const Term& term) {
    if (size_ == terms_.size()) grow();
    Term& added = terms_[size_];
    added.op = term.op;
    added.bits = term.bits;
    for (unsigned i = 0; i < added.inputs.size(); ++i) {
      added.inputs[i].value = term.inputs[i].value;
      added.inputs[i].negated = term.inputs[i].negated;
      added.inputs[i].absolute = term.inputs[i].absolute;
    }
    return size_++;
  }
  Value unknown() { return add({}); }
  /// The mask of a vote. All that is known of it is that it is 0 unless `vote` holds.
  Value ballot(Value vote) { return add({.inputs = {Input{vote}}}); }
  std::optional<Value> vote_of(Value ballot) const {
    const Value vote = terms_[ballot].inputs[0].value;
    if (terms_[ballot].op != Op::unknown || terms_[vote].op != Op::any_lane) return std::nullopt;
    return vote;
  }
  Value immediate(std::uint32_t bits) {
    return bits < kCommonImmediates ? kSlotCount + bits : leaf(Op::immediate, bits);
  }
  Value constant(std::uint32_t address) { return leaf(Op::constant, address); }
  /// One that the linker fills in, or whose bank is in a register. `identity` tells it from others.
  Value indirect_constant(const std::array<std::uint32_t, 4>& identity);
  Value select(Input condition, Value if_true, Value if_false);

  /// The same value where `condition` holds, with the selections by that condition resolved.
  Value given(Input condition, Value value) const {
    while (terms_[value].op == Op::select && terms_[value].inputs[2].value == condition.value) {
      const auto& inputs = terms_[value].inputs;
      value = inputs[inputs[2].negated == condition.negated ? 0 : 1].value;
    }
    return value;
  }
  /// Likewise, and the original's value in place of a stand-in.
  Value meant(Input condition, Value value) const {
    value = given(condition, value);
    return terms_[value].op == Op::stand_in ? given(condition, terms_[value].inputs[0].value)
                                            : value;
  }
  /// Likewise, and through copies.
  Value source(Input condition, Value value) const {
    for (value = meant(condition, value); terms_[value].op == Op::copy;)
      value = given(condition, terms_[value].inputs[0].value);
    return value;
  }
  /// Whether `found` serves for the original's `wanted` where `condition` holds. The original may
  /// have moved that value, or computed it twice.
  bool serves_for(Input condition, Value found, Value wanted) const {
    return found == wanted || are_alike(source(condition, found), source(condition, wanted));
  }

 private:
  /// 0 and 1, which RZ and PT stand for, follow the registers and need no search.
  static constexpr std::uint32_t kCommonImmediates = 2;

  void grow();
  bool are_alike(Value a, Value b) const;
  Value leaf(Op op, std::uint32_t bits);

  std::vector<Term> terms_;
  Value size_ = 0, original_end_ = 0;
  /// An open hash table of immediates and constants, with 0 for a free place.
  std::vector<Value> leaves_;
  std::size_t leaf_count_ = 0;
  std::map<std::array<std::uint32_t, 4>, Value> indirect_constants_;
};

}  // namespace ffmafix::check
