#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "rewriter/check/slots.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::check {

/// A position in `Terms`. Two equal ones stand for the same value in every run.
using Value = std::uint32_t;

enum class Op : std::uint8_t {
  unknown,    ///< what a register held at the start of the block, or what a kept instruction gave
  immediate,  ///< `bits`
  fmul,
  fadd,
  ffma,
  compare,  ///< FSETP of the first two inputs, combined with the third
  logic,    ///< LOP3
  is_nonzero,
  select,  ///< the first input if the third holds, else the second
  permute,
  dot_product,
  any_lane,  ///< VOTE.ANY
  widen,
  narrow,
  dmul,
  dadd,
  pair,  ///< 64 bits from a low and a high word
  low,
  high,
};

struct Input {
  Value value = 0;
  bool negated = false;  ///< a number's sign, or a predicate's truth
  bool absolute = false;

  bool operator==(const Input&) const = default;
};

/// An instruction's modifiers as they lie in its word, from bit 72 on.
inline constexpr isa::Field kModifiers{72, 19};
inline constexpr isa::Field kTruthTable{0, 8}, kCombination{2, 2}, kComparison{4, 4};
inline constexpr isa::Field kZeroWins{4, 1}, kSaturates{5, 1}, kRounding{6, 2}, kFlushes{8, 1};
inline constexpr isa::Field kSignedA{1, 1}, kSignedB{2, 1}, kDotShape{4, 2};

struct Term {
  Op op = Op::unknown;
  std::uint32_t bits = 0;  ///< an immediate, or those modifiers that do not belong to an input
  std::array<Input, 3> inputs{};
};

unsigned input_count(Op op);

/// The values of one block. The first `kSlotCount` are those of the registers at its start.
class Terms {
 public:
  Terms() { clear(); }
  void clear();

  const Term& operator[](Value value) const { return terms_[value]; }
  std::size_t size() const { return terms_.size(); }

  Value add(const Term& term);
  Value unknown() { return add({}); }
  /// The mask of a vote. All that is known of it is that it is 0 unless `vote` holds.
  Value ballot(Value vote) { return add({.inputs = {Input{vote}}}); }
  std::optional<Value> vote_of(Value ballot) const {
    const Value vote = terms_[ballot].inputs[0].value;
    if (terms_[ballot].op != Op::unknown || terms_[vote].op != Op::any_lane) return std::nullopt;
    return vote;
  }
  Value immediate(std::uint32_t bits);
  /// A word of constant memory. `identity` tells it from the others.
  Value constant(std::uint64_t identity);
  Value select(Input condition, Value if_true, Value if_false);

  /// The same value where `condition` holds, with the selections by that condition resolved.
  Value given(Input condition, Value value) const;

 private:
  /// 0 and 1, which RZ and PT stand for, follow the registers and need no search.
  static constexpr std::uint32_t kCommonImmediates = 2;

  std::vector<Term> terms_;
  std::unordered_map<std::uint64_t, Value> immediates_, constants_;
};

}  // namespace ffmafix::check
