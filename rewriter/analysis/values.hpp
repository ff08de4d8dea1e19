#pragma once

#include <bitset>
#include <functional>

#include "rewriter/ir/function.hpp"
#include "rewriter/isa/encode.hpp"

namespace ffmafix::analysis {

/// Equal for two operands that hold the same value, apart from its sign.
using ValueId = std::uint32_t;

/// Independent inputs, such as loads, by a number that wraps. A collision makes values look
/// related.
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
  bool constant = false;     ///< a literal or a kernel parameter
  bool magic = false;        ///< a constant that rounds to an integer whatever is added to it
  bool approximate = false;  ///< descends from MUFU, a rounding to an integer or a residual
  bool quotient = false;     ///< a reciprocal or root, or a multiple of one
  bool finished = false;     ///< a subroutine's result, such as that of a division's slow path
  bool horner = false;       ///< a partial result of a polynomial with constant coefficients
  bool from_fp64 = false;
  bool after_split = false;  ///< descends from an FFMA that was found ordinary
  bool subtracts = false;    ///< is the product of the first two operands, minus the third
  std::array<ValueId, 3> operands{};
};

/// The value of an operation on both.
Value combined(const Value& a, const Value& b);

/// The values of one function, by their ids.
class Values {
 public:
  Values() { add({.constant = true}); }

  const Value& operator[](ValueId id) const { return values_[id]; }
  ValueId size() const { return ValueId(values_.size()); }
  ValueId add(const Value& value);
  /// `value`, as an input that nothing before it is related to.
  ValueId add_input(Value value = {});
  ValueId literal(const isa::Source& source);
  /// What a register holds where two paths meet.
  ValueId either(ValueId a, ValueId b);

 private:
  std::vector<Value> values_;
  std::map<std::uint64_t, ValueId> literals_;
  std::size_t inputs_ = 0;
};

struct FfmaOperands {
  ValueId a, b, c;
};

/// Gives the value of an FFMA's result.
using FfmaVisitor = std::function<ValueId(const ir::Instruction&, FfmaOperands)>;

/// Follows values through registers, stack slots and merges, and shows each reachable FFMA to
/// `visit` once, after those that feed it. Loops are not iterated: what one changes is a new value.
void follow_values(const ir::Function& function, Values& values, const FfmaVisitor& visit);

}  // namespace ffmafix::analysis
