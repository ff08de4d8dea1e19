#include "rewriter/rules/idioms/conditions.hpp"

#include <cmath>

#include "rewriter/isa/instruction.hpp"

namespace ffmafix::rules {
namespace {

struct RangeTests {
  Pattern value;
  Pattern reciprocal = apply(
      Operator::integer_above,
      {apply(Operator::integer_and,
             {apply(Operator::integer_add, {value, integer(0x1800000)}), integer(0x7f800000)}),
       integer(0x1ffffff)});
  Pattern root =
      -apply(Operator::integer_above,
             {apply(Operator::integer_add, {value, integer(-0xd000000)}), integer(0x727fffff)});
};

}  // namespace

bool Conditions::holds(Condition condition, Position site, Term subject,
                       std::span<const Term> inputs) {
  static const RangeTests tests;
  switch (condition) {
    case Condition::always: return true;
    case Condition::flushes: return isa::decode_fp32(graph_.chains()[site].word).mode.flush;
    case Condition::keeps_subnormals: return !holds(Condition::flushes, site, subject, inputs);
    case Condition::passes_fchk: return passes_fchk(site, inputs);
    case Condition::reciprocal_range: {
      const auto tested = tested_before(site, tests.reciprocal, tests.value);
      return tested && tested->node == subject.node;
    }
    case Condition::root_range: return tested_before(site, tests.root, tests.value) == subject;
    case Condition::small_angle: return has_angle_test(site.block, subject);
  }
  return false;
}

std::optional<Term> Conditions::taken_if(ir::BlockIndex block) {
  const ir::Function& function = graph_.chains().function();
  const Position last{block, std::uint32_t(function.blocks[block].instructions.size() - 1)};
  const ir::Instruction& branch = graph_.chains()[last];
  if (branch.effects.opcode != isa::Opcode::bra || isa::is_unguarded(branch.word) ||
      !isa::is_unconditional(isa::guarded(branch.word, {})) ||
      graph_.chains().graph()[block].successors.size() != 2 ||
      branch.target == function.blocks[block + 1].label) {
    return std::nullopt;
  }
  return graph_.guard(last);
}

std::optional<Term> Conditions::tested_before(Position site, const Pattern& test,
                                              const Pattern& value) {
  const ir::BlockList& predecessors = graph_.chains().graph()[site.block].predecessors;
  if (predecessors.size() != 1 || graph_.chains().is_entry(site.block)) return std::nullopt;
  const std::optional<Term> taken = taken_if(predecessors.front());
  const bool falls_through = predecessors.front() + 1 == site.block;
  Bindings bindings;
  if (!taken || !bindings.match(graph_, test, falls_through ? -*taken : *taken))
    return std::nullopt;
  return bindings[value];
}

bool Conditions::passes_fchk(Position site, std::span<const Term> inputs) {
  const auto known = [&](unsigned input) -> std::optional<float> {
    const auto bits = graph_.literal_of(inputs[input]);
    return bits ? std::optional(std::bit_cast<float>(*bits)) : std::nullopt;
  };
  const auto is_extreme = [](std::optional<float> literal) {
    return literal && !(std::abs(*literal) > 0x1p-60F && std::abs(*literal) < 0x1p60F);
  };
  const auto divisor = known(1), reciprocal = known(2);
  if (is_extreme(known(0)) || is_extreme(divisor) || (reciprocal && !divisor)) return false;
  if (divisor && !(reciprocal && std::abs(*divisor * *reciprocal - 1) < 0x1p-22F)) return false;

  const std::optional<Term> taken = taken_if(site.block);
  if (!taken) return false;
  const Node test = graph_[taken->node];
  if (test.op != Operator::check_division || test.operands[0].node != inputs[0].node ||
      test.operands[1].node != inputs[1].node) {
    return false;
  }
  const std::vector<ir::Instruction>& code =
      graph_.chains().function().blocks[site.block].instructions;
  const auto is_fchk = [&](const ir::Instruction& instruction) {
    return instruction.effects.opcode == isa::Opcode::fchk &&
           instruction.effects.writes.contains(isa::guard_of(code.back().word).pred);
  };
  const auto quotient = isa::Reg(isa::kDest.get(graph_.chains()[site].word));
  const auto reads_quotient = [&](const ir::Instruction& later) {
    return later.effects.reads.contains(quotient);
  };
  if (std::ranges::none_of(code, is_fchk) ||
      std::any_of(code.begin() + site.index + 1, code.end(), reads_quotient))
    return false;
  const ir::BlockList& next = graph_.chains().graph()[site.block].successors;
  const ir::BlockIndex target = next[0] == site.block + 1 ? next[1] : next[0];
  return !liveness_.is_live(quotient, taken->negated ? site.block + 1 : target, 0);
}

/// The library tests each angle so, and reduces a larger one in integers.
bool Conditions::has_angle_test(ir::BlockIndex block, Term angle) {
  constexpr float kLargestAngle = 105615;
  const std::size_t length = graph_.chains().function().blocks[block].instructions.size();
  for (Position at{block}; at.index < length; ++at.index) {
    const ir::Instruction& test = graph_.chains()[at];
    if (test.effects.opcode != isa::Opcode::fsetp) continue;
    const isa::Sources sources = isa::sources_of(test.word);
    if (sources.b == isa::Source::immediate(kLargestAngle) &&
        graph_.operand(at, sources.a).node == angle.node) {
      return true;
    }
  }
  return false;
}

}  // namespace ffmafix::rules
