#include "rewriter/analysis/values.hpp"

#include <utility>

namespace ffmafix::analysis {
namespace {

constexpr Value kLiteral{.literal = true, .folded = true, .constant = true};

/// Stands for the literals that a value was computed from, since they may be a function's argument.
constexpr std::size_t kLiteralsInput = 0;

// The parts of a constant operand's `bits`.
constexpr isa::Field kConstantWord{8, 14}, kConstantBank{22, 5};
constexpr unsigned kLiteralPoolBank = 2;

/// Near 1 or 1.5 times a power of two from 2^15 to 2^24, which leaves a sum few fraction bits or
/// none.
bool is_magic(std::uint32_t bits) {
  const std::uint32_t exponent = (bits >> 23 & 0xff) - 127;
  const bool one_and_a_half = (bits & 0x400000) != 0;
  return (bits & 0x3f0000) == 0 && exponent <= 24 && exponent >= (one_and_a_half ? 15U : 22U);
}

}  // namespace

Values::Values(std::size_t instructions) : numbers_(std::bit_ceil(2 * instructions + 2)) {
  values_.reserve(2 * instructions);
  constant(isa::Source::immediate(0U));
}

void Values::remember(Numbered numbered) {
  entry_for(numbered.hash) = numbered;
  if (2 * ++numbered_count_ <= numbers_.size()) return;
  for (const Numbered& entry :
       std::exchange(numbers_, std::vector<Numbered>(2 * numbers_.size()))) {
    if (entry.id != kNoValue) entry_for(entry.hash) = entry;
  }
}

ValueId Values::add(const Value& value) {
  Value& added = values_.emplace_back(value);
  if (added.folded && !added.literal) added.may_use.set(kLiteralsInput);
  return ValueId(values_.size() - 1);
}

ValueId Values::add_input(const Value& value) {
  Value& added = values_.emplace_back(value);
  const std::size_t input = next_input();
  added.must_use.reset().set(input);
  added.may_use.reset().set(input).set(kLiteralsInput, added.folded && !added.literal);
  return ValueId(values_.size() - 1);
}

ValueId Values::constant(const isa::Source& source, unsigned word) {
  if (source.is_immediate()) {
    const std::uint32_t bits = source.magnitude().bits;
    const ValueId id = numbered(Expression(Expression::Kind::literal).add(bits), [&] {
      Value value = kLiteral;
      value.magic = is_magic(bits);
      value.is_power_of_two = bits != 0 && (bits & 0x7fffff) == 0;
      return add(value);
    });
    values_[id].seen_negative |= source.value() < 0;
    return id;
  }
  const std::uint64_t bank = kConstantBank.get(source.bits);
  Expression place(Expression::Kind::constant_memory);
  place.add(bank).add(kConstantWord.get(source.bits) + word);
  // A parameter may be a function's argument as well as a load may, so it is an input too.
  return numbered(place, [&] {
    return bank == kLiteralPoolBank ? add(kLiteral) : add_input({.constant = true});
  });
}

ValueId Values::load(const Expression& address) {
  const ValueId seen = entry_for(address.hash()).id;
  if (seen == kNoValue) return numbered(address, [&] { return add_input(); });
  return add_input({.magic = values_[seen].magic, .copy_of = unscaled(seen)});
}

void Values::store(const Expression& address, ValueId id) {
  numbered(address, [&] { return id; });
  entry_for(address.hash()).id = id;
}

ValueId Values::either(ValueId a, ValueId b) {
  if (a == b) return a;
  return numbered(Expression(Expression::Kind::choice).add(a).add(b),
                  [&] { return add(choice_between(a, b)); });
}

Value Values::choice_between(ValueId a, ValueId b) {
  const Value &x = values_[a], &y = values_[b];
  Value value = combined(x, y);
  value.is_choice = true;
  value.operands = {a, b};
  value.products = {x.products[0], y.products[0]};
  value.literal = x.literal && y.literal;
  value.seen_negative = value.literal && (x.seen_negative || y.seen_negative);
  value.from_fp64 = value.from_fp64 && (x.from_fp64 || x.constant) && (y.from_fp64 || y.constant);
  value.magic = x.magic || y.magic;
  value.quotient = x.quotient || y.quotient;
  value.horner = (x.horner || y.horner) && (x.horner || x.literal) && (y.horner || y.literal);
  value.variable = x.horner ? x.variable : y.variable;
  if (x.literal || y.literal) return value;
  value.must_use = x.must_use & y.must_use;
  if ((x.may_use & y.may_use).none()) {
    const std::size_t input = next_input();
    value.must_use.reset().set(input);
    value.may_use.set(input);
  }
  return value;
}

ValueId Values::carried(ValueId initial) {
  const Value& before = values_[initial];
  Value value = combined(before, {});
  value.operands = {before_loops(initial)};
  value.is_carried = true;
  value.magic = before.magic;
  value.quotient = before.quotient;
  return before.literal ? add_input(value) : add(value);
}

void Values::close_loop(ValueId carried, ValueId latest) {
  if (const ValueId known = values_[carried].operands[1]; known != 0)
    latest = add({.is_choice = true, .operands = {known, latest}});
  values_[carried].operands[1] = latest;
}

ValueId Values::before_loops(ValueId id) const {
  return values_[id].is_carried ? values_[id].operands[0] : id;
}

bool Values::restores(ValueId latest, ValueId carried, unsigned choices) const {
  latest = before_loops(latest);
  if (latest == before_loops(carried)) return true;
  const Value& value = values_[latest];
  return value.is_choice && choices > 0 && restores(value.operands[0], carried, choices - 1) &&
         restores(value.operands[1], carried, choices - 1);
}

}  // namespace ffmafix::analysis
