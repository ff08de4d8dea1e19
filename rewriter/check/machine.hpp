#pragma once

#include <optional>

#include "rewriter/check/code.hpp"
#include "rewriter/check/terms.hpp"

namespace ffmafix::check {

/// A thread's registers as terms, and the meaning of the instructions that a rewrite may insert.
class Machine {
 public:
  explicit Machine(Terms& terms);

  Value operator[](Slot slot) const { return registers_[slot]; }
  void set(Slot slot, Value value) { registers_[slot] = value; }

  Input guard(const Instruction& instruction) const;
  /// The term for an FP32 or IDP instruction's result, were it executed.
  Term arithmetic(const Instruction& instruction) const;
  /// What a modelled instruction gives its destination where its guard holds.
  Value result(const Instruction& instruction) const;
  /// Whether we know what a word computes, with all its modifiers.
  static bool models(isa::Word word);
  /// False unless the instruction is modelled.
  bool execute(const Instruction& instruction);
  /// Takes the registers of `other` where `condition` holds.
  void merge(Input condition, const Machine& other);

 private:
  Input general(std::uint64_t number) const;
  Input predicate(isa::Field field, isa::Word word) const;
  Input wide_source(const Instruction& instruction) const;
  std::array<Input, 3> sources(const Instruction& instruction) const;
  Input pair(isa::Field field, isa::Word word) const;
  Value test_for_zero(Value value) const;
  void write(const Instruction& instruction, Slot slot, Value value);
  void write_pair(const Instruction& instruction, const Term& term);

  Terms* terms_;
  std::array<Value, kSlotCount> registers_;
};

}  // namespace ffmafix::check
