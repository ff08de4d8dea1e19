#include "rewriter/rules/fragment/operation.hpp"

#include <algorithm>

#include "rewriter/isa/table.hpp"

namespace ffmafix::rules {
namespace {

using isa::NumberKind;
using isa::RegisterSet;

/// The first place of a register file, and the number of its register that holds no value.
struct File {
  unsigned first_place, none;
};

File file_of(NumberKind kind) {
  switch (kind) {
    case NumberKind::reg: return {0, number(isa::Reg::zero)};
    case NumberKind::uniform_reg: return {RegisterSet::kUniform, unsigned(isa::UniformReg::zero)};
    default:
      assert(kind == NumberKind::pred);
      return {RegisterSet::kPredicates, number(isa::Pred::always)};
  }
}

}  // namespace

RegisterSet Operation::inputs() const {
  RegisterSet all;
  for (const Operand& operand : operands) {
    for (unsigned i = 0; !operand.is_temporary() && i < operand.width; ++i)
      all.insert_place(operand.place + i);
  }
  return all & RegisterSet::everything();
}

bool Operation::reads(Temporary temporary) const {
  return std::ranges::find(operands, temporary, &Operand::temporary) != operands.end();
}

/// Stand-ins are R2, R4 and so on, since each may name a pair.
isa::Source StandIns::of(const Value& value) {
  relocated_ = relocated_ || value.relocated;
  if (!value.is_reg() || value.source.is(isa::Reg::zero)) return value.source;
  registers_.push_back(
      {.temporary = value.temporary,
       .place = std::uint16_t(value.is_temporary() ? value.part : number(value.source.reg()))});
  return isa::Source(isa::Reg(2 * registers_.size())).modified_like(value.source);
}

isa::Condition StandIns::of(const Predicate& predicate) {
  const bool is_input = predicate.temporary == Temporary::none;
  if (is_input && predicate.condition.pred == isa::Pred::always) return predicate.condition;
  const unsigned place = is_input ? RegisterSet::kPredicates + number(predicate.condition.pred) : 0;
  predicates_.push_back({.temporary = predicate.temporary, .place = std::uint16_t(place)});
  return {isa::Pred(predicates_.size()), predicate.condition.negated};
}

Operation StandIns::resolve(isa::Arch arch, isa::Word word, Shape shape) const {
  const isa::Form* form = isa::find_form(arch, word);
  assert(form != nullptr && isa::is_unguarded(word));
  Operation operation{.word = word,
                      .unit = form->unit,
                      .pipe = form->pipe,
                      .shape = shape,
                      .relocated = relocated_};
  for (const isa::Use& use : form->uses) {
    const File file = file_of(use.first.kind);
    const auto name = unsigned(use.first.get(word)), width = use.count.get(word).value_or(0);
    if (name == file.none || width == 0) continue;
    if (use.is_write) {
      assert(operation.result == nullptr && name == 0 && (width == 2) == (shape == Shape::pair));
      operation.result = &use.first;
      continue;
    }
    Operand operand{.place = std::uint16_t(file.first_place + name)};
    if (use.first.kind == NumberKind::reg) operand = registers_.at(name / 2 - 1);
    if (use.first.kind == NumberKind::pred) operand = predicates_.at(name - 1);
    operand.field = &use.first;
    operand.width = width;
    operation.word = with_register(operation.word, use.first,
                                   operand.is_temporary() ? 0 : operand.place - file.first_place);
    operation.operands.push_back(operand);
  }
  assert(operation.result != nullptr);
  return operation;
}

}  // namespace ffmafix::rules
