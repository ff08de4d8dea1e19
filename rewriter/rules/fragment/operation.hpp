#pragma once

#include <boost/container/static_vector.hpp>

#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/notation.hpp"
#include "rewriter/rules/fragment/value.hpp"

namespace ffmafix::rules {

enum class Shape : std::uint8_t { single, pair, predicate };

/// A register or a predicate that an operation reads.
struct Operand {
  const isa::Number* field = nullptr;
  Temporary temporary = Temporary::none;
  /// An input's place in a RegisterSet, or the part of a temporary.
  std::uint16_t place = 0;
  std::uint8_t width = 1;

  bool is_temporary() const { return temporary != Temporary::none; }
};

inline constexpr std::size_t kMostOperands = 5;

/// One unguarded instruction whose result and temporaries have no registers yet.
struct Operation {
  isa::Word word = 0;  ///< with its inputs, and with 0 in those fields
  const isa::Number* result = nullptr;
  boost::container::static_vector<Operand, kMostOperands> operands;
  isa::Unit unit = isa::Unit::control;
  isa::Pipe pipe = isa::Pipe::other;
  Shape shape = Shape::single;
  bool relocated = false;

  isa::RegisterSet inputs() const;
  bool reads(Temporary temporary) const;
};

/// `word` with the number of a register or a predicate in `field`.
inline isa::Word with_register(isa::Word word, const isa::Number& field, unsigned number) {
  return field.bits.set(word, number);
}

/// Lets the ordinary encoders write an operation: it gives them stand-in registers, and afterwards
/// finds in the instruction tables which fields those went to.
class StandIns {
 public:
  static constexpr isa::Reg kResult{0};
  static constexpr isa::Pred kPredicateResult{0};

  isa::Source of(const Value& value);
  isa::Reg of(const Pair& pair) { return of(pair.low()).reg(); }
  isa::Condition of(const Predicate& predicate);

  Operation resolve(isa::Arch arch, isa::Word word, Shape shape) const;

 private:
  boost::container::static_vector<Operand, kMostOperands> registers_, predicates_;
  bool relocated_ = false;
};

}  // namespace ffmafix::rules
