#include "rewriter/rules/fragment/fragment.hpp"

namespace ffmafix::rules {

using isa::Condition;
using isa::Pred;
using isa::Reg;
using isa::Source;

Value Fragment::mul(Value a, Value b, isa::FloatMode mode) {
  if (!a.is_reg()) std::swap(a, b);
  return emit([&](Reg dest, Source x, Source y) { return isa::fmul(dest, x, y, mode); },
              in_register(a), b);
}

Value Fragment::add(Value a, Value b, isa::FloatMode mode) {
  if (!a.is_reg()) std::swap(a, b);
  return emit([&](Reg dest, Source x, Source y) { return isa::fadd(dest, x, y, mode); },
              in_register(a), b);
}

Value Fragment::sum(std::initializer_list<Value> terms, isa::FloatMode mode) {
  Value total = *terms.begin();
  for (const Value& term : std::span(terms).subspan(1)) total = add(total, term, mode);
  return total;
}

Value Fragment::copy_float(Value value, bool flush) {
  return add(-zero(), value, {.flush = flush});
}

Predicate Fragment::compare(isa::Compare compare, Value a, Value b, isa::Combine combine,
                            Predicate other) {
  const auto encode = [&](Pred dest, Source x, Source y, Condition z) {
    return isa::fsetp(dest, compare, x, y, combine, z);
  };
  return emit_predicate(encode, in_register(a), b, other);
}

Value Fragment::mov(Value value) {
  return emit([](Reg dest, Source x) { return isa::mov(dest, x); }, value);
}

Value Fragment::bitwise_and(Value value, std::uint32_t mask) {
  assert(value == value.plain());
  return emit([&](Reg dest, Source x) { return isa::bitwise_and(dest, x.reg(), mask); },
              in_register(value));
}

Predicate Fragment::has_any_bit(Value value, std::uint32_t mask) {
  assert(value == value.plain());
  return emit_predicate([&](Pred dest, Source x) { return isa::test_bits(dest, x.reg(), mask); },
                        in_register(value));
}

Value Fragment::select(Predicate condition, Value if_true, Value if_false) {
  assert(if_true == if_true.plain() && if_false == if_false.plain());
  if (!if_true.is_reg()) {
    std::swap(if_true, if_false);
    condition = !condition;
  }
  const auto encode = [](Reg dest, Source x, Source y, Condition z) {
    return isa::select(dest, x.reg(), y, z);
  };
  return emit(encode, in_register(if_true), if_false, condition);
}

Pair Fragment::widen(Value value) {
  return emit_pair([](Reg dest, Source x) { return isa::widen(dest, x); }, in_register(value));
}

Value Fragment::narrow(Pair value, isa::Rounding rounding) {
  return emit([&](Reg dest, Reg x) { return isa::narrow(dest, x, rounding); }, value);
}

Pair Fragment::mul(Pair a, Pair b) {
  return emit_pair([](Reg dest, Reg x, Reg y) { return isa::dmul(dest, x, y); }, a, b);
}

Pair Fragment::add(Pair a, Pair b, isa::Rounding rounding) {
  return emit_pair([&](Reg dest, Reg x, Reg y) { return isa::dadd(dest, x, y, rounding); }, a, b);
}

Value Fragment::in_register(Value value) {
  return value.is_reg() ? value : mov(value.plain()).modified_like(value);
}

}  // namespace ffmafix::rules
