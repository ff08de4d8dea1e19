#pragma once

#include "rewriter/isa/encode.hpp"

/// The operands of a fragment. Each is a temporary, or an input: a register as it stands at the
/// replaced instruction, a constant or an immediate.
namespace ffmafix::rules {

/// The result of one of a fragment's operations, by that operation's index.
enum class Temporary : std::uint16_t { none = 0xffff };

/// 32 bits.
struct Value {
  isa::Source source;  ///< of a temporary, only the modifiers
  Temporary temporary = Temporary::none;
  std::uint8_t part = 0;  ///< 1 for the upper half of a pair
  /// The linker fills it in, so exactly one operation must read it, and no rule may look at it.
  bool relocated = false;

  Value() = default;
  Value(isa::Source input) : source(input) {}
  Value(isa::Reg input) : source(input) {}
  explicit Value(Temporary result, std::uint8_t half = 0)
      : source(isa::Reg{0}), temporary(result), part(half) {}

  bool is_temporary() const { return temporary != Temporary::none; }
  bool is_reg() const { return source.is_reg(); }
  bool is_known() const { return source.is_immediate() && !relocated; }

  Value operator-() const { return with(-source); }
  Value magnitude() const { return with(source.magnitude()); }
  Value plain() const { return with(source.plain()); }
  Value modified_like(const Value& other) const { return with(source.modified_like(other.source)); }
  bool operator==(const Value&) const = default;

 private:
  Value with(isa::Source modified) const {
    Value result = *this;
    result.source = modified;
    return result;
  }
};

inline Value zero() { return isa::Reg::zero; }
inline Value immediate(float value) { return isa::Source::immediate(value); }
inline Value immediate(std::uint32_t bits) { return isa::Source::immediate(bits); }

/// 64 bits, in an even register and the next.
struct Pair {
  isa::Reg input = isa::Reg::zero;
  Temporary temporary = Temporary::none;

  Value low() const { return temporary == Temporary::none ? Value(input) : Value(temporary, 0); }
  Value high() const {
    if (temporary != Temporary::none) return Value(temporary, 1);
    return input == isa::Reg::zero ? input : isa::Reg(number(input) + 1);
  }
};

/// True by default.
struct Predicate {
  isa::Condition condition;  ///< of a temporary, only the negation
  Temporary temporary = Temporary::none;

  Predicate operator!() const { return {!condition, temporary}; }
};

}  // namespace ffmafix::rules
