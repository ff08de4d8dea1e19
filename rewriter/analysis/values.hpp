#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

#include "rewriter/isa/source.hpp"

namespace ffmafix::analysis {

/// Equal for two operands that hold the same value, apart from its sign. 0 is the value zero.
using ValueId = std::uint32_t;

/// Independent inputs, such as loads and parameters, by a number that wraps. A collision makes
/// values look related.
using Inputs = std::bitset<512>;

/// A multiplication that went into a value.
struct Product {
  ValueId a = 0, b = 0;
  bool fused = false;  ///< part of an FFMA

  bool has(ValueId factor) const { return a == factor || b == factor; }
  bool is(ValueId x, ValueId y) const { return (a == x && b == y) || (a == y && b == x); }
};

/// Where a floating-point value came from.
struct Value {
  Inputs may_use, must_use;  ///< over all paths
  /// Its own product, or those of the two terms that it is the sum of.
  std::array<Product, 2> products{};
  bool literal = false;        ///< written in the code, or a choice among such values
  bool seen_negative = false;  ///< a literal that the code has held with a minus sign
  bool folded = false;         ///< computed from literals alone
  bool constant = false;       ///< computed exactly from literals, parameters and constant memory
  bool magic = false;          ///< a constant that rounds to an integer whatever is added to it
  bool approximate = false;    ///< descends from MUFU, a rounding to an integer or a residual
  bool quotient = false;       ///< a reciprocal or root, or a multiple of one
  bool finished = false;       ///< the result of a routine such as a division's slow path
  bool horner = false;         ///< a partial result of a polynomial with constant coefficients
  bool from_fp64 = false;
  bool after_ffma = false;
  bool is_power_of_two = false;
  bool is_product = false;  ///< is the rounded product `products[0]`
  bool is_sum = false;      ///< of the first and the third operand
  bool subtracts = false;   ///< is the product of the first two operands, minus the third
  bool is_choice = false;   ///< is one of the first two operands
  bool is_carried = false;  ///< is the first operand, or the second, from a loop's end
  ValueId variable = 0;     ///< of the polynomial
  /// An earlier value that it may be, or be a power of two times; else 0. See `Values::unscaled`.
  ValueId copy_of = 0;
  std::array<ValueId, 3> operands{};

  /// Inherits what a result does from a further operand.
  void absorb(const Value& operand) {
    may_use |= operand.may_use;
    must_use |= operand.must_use;
    folded &= operand.folded;
    constant &= operand.constant;
    approximate |= operand.approximate;
    from_fp64 |= operand.from_fp64;
    after_ffma |= operand.after_ffma;
  }
};

/// The value of an operation on both.
inline Value combined(const Value& a, const Value& b) {
  Value value{.may_use = a.may_use,
              .must_use = a.must_use,
              .folded = a.folded,
              .constant = a.constant,
              .approximate = a.approximate,
              .from_fp64 = a.from_fp64,
              .after_ffma = a.after_ffma};
  value.absorb(b);
  return value;
}

/// A hash of an operation and its operands, by which value numbering finds a repeated computation.
class Expression {
 public:
  enum class Kind : std::uint8_t {
    literal,
    constant_memory,
    address,
    choice,
    fmul,
    fadd,
    ffma,
    instruction
  };

  explicit Expression(Kind kind) { add(std::uint64_t(kind)); }
  /// Folds a full product, as wyhash does.
  Expression& add(std::uint64_t part) {
    const auto product = isa::Word{hash_ ^ part ^ 0x9e3779b97f4a7c15} * 0xbf58476d1ce4e5b9;
    hash_ = std::uint64_t(product) ^ std::uint64_t(product >> 64);
    return *this;
  }
  std::uint64_t hash() const { return hash_; }

 private:
  std::uint64_t hash_ = 0;
};

/// The values of one function, by their ids.
class Values {
 public:
  /// With room for those of so many instructions.
  explicit Values(std::size_t instructions);

  const Value& operator[](ValueId id) const { return values_[id]; }
  ValueId size() const { return ValueId(values_.size()); }
  ValueId add(const Value& value);
  Inputs new_input() { return Inputs().set(next_input()); }
  /// `value`, as an input that nothing before it is related to.
  ValueId add_input(const Value& value = {});

  /// The id that `make` gave when `expression` was first met. ptxas computes a value again rather
  /// than keep it in a register.
  template <class Make>
  ValueId numbered(const Expression& expression, Make make) {
    if (const ValueId known = entry_for(expression.hash()).id; known != kNoValue) return known;
    const ValueId id = make();
    remember({expression.hash(), id});
    return id;
  }

  /// An immediate, or the word of constant memory that lies `word` after the one in `source`.
  ValueId constant(const isa::Source& source, unsigned word = 0);
  /// A load gives a new input, since another thread or pointer may have written there. But it may
  /// be a copy of what was last seen at `address`.
  ValueId load(const Expression& address);
  void store(const Expression& address, ValueId id);
  /// The first of the values that `id` may be a reload of, or a multiple of by a power of two.
  ValueId unscaled(ValueId id) const { return values_[id].copy_of != 0 ? values_[id].copy_of : id; }
  /// What a select gives, or a register holds where two paths meet.
  ValueId either(ValueId a, ValueId b);
  /// What a register holds in a loop that changes it.
  ValueId carried(ValueId initial);
  /// Records a value that `carried` takes in the loop's next round.
  void close_loop(ValueId carried, ValueId latest);
  /// Whether `latest` is `carried` or the value that it began with, on every path.
  bool restores(ValueId latest, ValueId carried, unsigned choices = 4) const;

 private:
  static constexpr ValueId kNoValue = ~ValueId{0};

  struct Numbered {
    std::uint64_t hash = 0;
    ValueId id = kNoValue;
  };

  /// The entry that has this hash, or the empty one where it belongs.
  Numbered& entry_for(std::uint64_t hash) {
    for (std::uint64_t probe = hash;; ++probe) {
      Numbered& entry = numbers_[probe & (numbers_.size() - 1)];
      if (entry.id == kNoValue || entry.hash == hash) return entry;
    }
  }
  std::size_t next_input() { return 1 + inputs_++ % (Inputs().size() - 1); }
  void remember(Numbered numbered);
  ValueId before_loops(ValueId id) const;
  Value choice_between(ValueId a, ValueId b);

  std::vector<Value> values_;
  std::vector<Numbered> numbers_;  // open addressing: a power of two long, and at most half full
  std::size_t numbered_count_ = 0;
  std::size_t inputs_ = 0;
};

}  // namespace ffmafix::analysis
