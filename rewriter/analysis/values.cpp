#include "rewriter/analysis/values.hpp"

#include <algorithm>

#include "rewriter/ir/control_flow.hpp"
#include "rewriter/isa/latency.hpp"

namespace ffmafix::analysis {
namespace {

using ir::BlockIndex;
using isa::Reg;
using isa::RegisterSet;
using isa::Source;

/// Near 1 or 1.5 times a power of two from 2^15 to 2^24, which leaves a sum few fraction bits or
/// none.
bool is_magic(std::uint32_t bits) {
  const std::uint32_t exponent = (bits >> 23 & 0xff) - 127;
  const bool one_and_a_half = (bits & 0x400000) != 0;
  return (bits & 0x3f0000) == 0 && exponent <= 24 && exponent >= (one_and_a_half ? 15U : 22U);
}

struct Registers {
  std::array<ValueId, 256> general{};
  std::array<ValueId, 64> uniform{};
  std::map<std::int32_t, ValueId> stack;
};

/// Reverse postorder of each routine, so that a block follows all that lead to it but for loops.
ir::BlockList forward_order(const std::vector<ir::Edges>& graph) {
  ir::BlockList order;
  std::vector<bool> seen(graph.size());
  for (BlockIndex entry = 0; entry < graph.size(); ++entry) {
    if (seen[entry] || !graph[entry].reachable) continue;
    const std::size_t first = order.size();
    std::vector<std::pair<BlockIndex, std::size_t>> path{{entry, graph[entry].successors.size()}};
    seen[entry] = true;
    while (!path.empty()) {
      auto& [block, left] = path.back();
      if (left == 0) {
        order.push_back(block);
        path.pop_back();
      } else if (const BlockIndex next = graph[block].successors[--left]; !seen[next]) {
        seen[next] = true;
        path.emplace_back(next, graph[next].successors.size());
      }
    }
    std::reverse(order.begin() + std::ptrdiff_t(first), order.end());
  }
  return order;
}

class ValueWalk {
 public:
  ValueWalk(const ir::Function& function, Values& values, const FfmaVisitor& visit)
      : function_(function),
        graph_(ir::control_flow(function)),
        values_(values),
        visit_(visit),
        named_(RegisterSet::general_below(ir::register_extent(function))),
        returned_(values.add({.quotient = true, .finished = true})),
        at_exit_(graph_.size()) {
    for (const ir::Block& block : function.blocks) {
      RegisterSet& written = written_.emplace_back();
      for (const ir::Instruction& instruction : block.instructions)
        written |= instruction.effects.writes;
    }
  }

  void run() {
    for (const BlockIndex index : forward_order(graph_)) {
      enter(index);
      guarded_.clear();
      for (const ir::Instruction& instruction : function_.blocks[index].instructions)
        step(instruction);
      clobbered_by_call(index).for_each_general(
          [&](Reg reg) { now_.general[number(reg)] = returned_; });
      at_exit_[index] = now_;
    }
  }

 private:
  /// A register's last write in this block, if that had a guard.
  struct GuardedWrite {
    isa::Condition guard;
    ValueId value, before;
  };

  /// All that is written in the blocks that `edges` lead to from `pending`, without passing `stop`.
  RegisterSet written_from(ir::BlockList pending, ir::BlockList ir::Edges::*edges,
                           BlockIndex stop) const {
    RegisterSet written;
    std::vector<bool> seen(graph_.size());
    while (!pending.empty()) {
      const BlockIndex index = pending.back();
      pending.pop_back();
      if (seen[index]) continue;
      seen[index] = true;
      written |= written_[index];
      if (index != stop)
        pending.insert(pending.end(), (graph_[index].*edges).begin(), (graph_[index].*edges).end());
    }
    return written & named_;
  }

  RegisterSet clobbered_by_call(BlockIndex index) const {
    const isa::Flow flow = function_.blocks[index].instructions.back().flow;
    if (!isa::is_call(flow)) return {};
    if (flow == isa::Flow::call)
      return written_from(graph_[index].callees, &ir::Edges::successors, index);
    return RegisterSet::general_below(16) - RegisterSet::of(Reg::stack_pointer, Reg{2});
  }

  void merge(const Registers& other) {
    named_.for_each_general([&](Reg reg) {
      ValueId& own = now_.general[number(reg)];
      own = values_.either(own, other.general[number(reg)]);
    });
    for (std::size_t i = 0; i < now_.uniform.size(); ++i) {
      now_.uniform[i] = values_.either(now_.uniform[i], other.uniform[i]);
    }
    for (const auto& [offset, id] : other.stack) {
      ValueId& own = now_.stack.try_emplace(offset, id).first->second;
      own = values_.either(own, id);
    }
  }

  void enter(BlockIndex index) {
    ir::BlockList back_edges;
    bool first = true;
    for (const BlockIndex from : graph_[index].predecessors) {
      if (!at_exit_[from]) {
        if (graph_[from].reachable) back_edges.push_back(from);
      } else if (std::exchange(first, false)) {
        now_ = *at_exit_[from];
      } else {
        merge(*at_exit_[from]);
      }
    }
    if (first) {
      now_ = {};
      named_.for_each_general([&](Reg reg) { now_.general[number(reg)] = values_.add_input(); });
    }
    if (back_edges.empty()) return;
    written_from(back_edges, &ir::Edges::predecessors, index).for_each_general([&](Reg reg) {
      ValueId& id = now_.general[number(reg)];
      Value carried = combined(values_[id], {});
      carried.operands = {id};
      id = carried.must_use.none() ? values_.add_input(carried) : values_.add(carried);
    });
  }

  ValueId read(Reg reg) {
    const auto write = guarded_.find(reg);
    if (write != guarded_.end() && write->second.guard == guard_) return write->second.value;
    if (write != guarded_.end() && write->second.guard == !guard_) return write->second.before;
    return now_.general[number(reg)];
  }

  ValueId read(const Source& source) {
    if (source.kind == Source::Kind::uniform)
      return now_.uniform[source.bits % now_.uniform.size()];
    return source.is_reg() ? read(source.reg()) : values_.literal(source);
  }

  void write(Reg reg, ValueId id) {
    if (reg == Reg::zero) return;
    ValueId& held = now_.general[number(reg)];
    if (guard_ == isa::Condition{}) {
      guarded_.erase(reg);
      held = id;
      return;
    }
    const auto last = guarded_.find(reg);
    ValueId before = held;
    if (last != guarded_.end() && last->second.guard == guard_) before = last->second.before;
    if (last != guarded_.end() && last->second.guard == !guard_) before = last->second.value;
    guarded_[reg] = {guard_, id, before};
    held = values_.either(before, id);
  }

  void step(const ir::Instruction& instruction) {
    guard_ = isa::guard_of(instruction.word);
    const RegisterSet& writes = instruction.effects.writes;
    if (!follow_stack_access(instruction) && !follow_uniform(instruction) &&
        writes.lowest_general()) {
      const std::optional<ValueId> result = result_of(instruction);
      const Value unrelated{.from_fp64 = instruction.effects.unit == isa::Unit::fp64};
      writes.for_each_general(
          [&](Reg reg) { write(reg, result ? *result : values_.add_input(unrelated)); });
    }
    if (!guarded_.empty() && writes.intersects(RegisterSet::all_predicates())) {
      std::erase_if(guarded_,
                    [&](const auto& entry) { return writes.contains(entry.second.guard.pred); });
    }
  }

  /// ptxas's own spills must not hide where a value came from.
  bool follow_stack_access(const ir::Instruction& instruction) {
    const auto access = isa::decode_local_access(instruction.word);
    if (!access || access->base != Reg::stack_pointer || access->words == 0) return false;
    for (unsigned i = 0; i < access->words; ++i) {
      const Reg reg = Reg(std::min(number(access->data) + i, number(Reg::zero)));
      const std::int32_t offset = access->offset + std::int32_t(4 * i);
      if (access->is_store) {
        now_.stack[offset] = read(reg);
      } else {
        write(reg, now_.stack.contains(offset) ? now_.stack[offset] : values_.add_input());
      }
    }
    return true;
  }

  /// Whatever is the same for a whole warp counts as a constant.
  bool follow_uniform(const ir::Instruction& instruction) {
    const isa::Effects& effects = instruction.effects;
    const std::size_t dest = isa::kDest.get(instruction.word) % now_.uniform.size();
    if (!effects.writes.contains(isa::UniformReg(dest))) return false;
    const Source source = isa::sources_of(instruction.word).b;
    for (std::size_t i = dest; effects.writes.contains(isa::UniformReg(i)); ++i) {
      now_.uniform[i] = values_.add({.constant = true});
    }
    if (effects.mnemonic == "UMOV") now_.uniform[dest] = read(source);
    if (effects.mnemonic == "R2UR")
      now_.uniform[dest] = read(Reg(isa::kSourceA.get(instruction.word)));
    return true;
  }

  /// Nothing for a result that is an independent input.
  std::optional<ValueId> result_of(const ir::Instruction& instruction) {
    const std::string_view name = instruction.effects.mnemonic;
    if (instruction.effects.unit == isa::Unit::fp32) return fp32_result(instruction);
    if (const auto moved = isa::moved_value(instruction.word)) return read(*moved);
    if (name == "LDC" && instruction.effects.writes.general_count() == 1)
      return values_.add({.constant = true});
    const isa::Sources sources = isa::sources_of(instruction.word);
    if (name == "FSEL" || name == "SEL") return values_.either(read(sources.a), read(sources.b));

    const bool rounds = name == "FRND" || name == "F2I";
    const bool converts = name == "I2F" || name == "I2FP" || name == "F2F";
    const bool computes =
        (isa::is_simple(instruction.effects.unit) || name == "VIADD") && name != "IDP";
    if (!rounds && !converts && !computes && name != "MUFU") return std::nullopt;
    Value value{.constant = true};
    std::array<ValueId, 3> operands{};
    instruction.effects.reads.for_each_general([&](Reg reg) {
      const Value& source = values_[read(reg)];
      const bool magic = value.magic || source.magic;
      value = combined(value, source);
      value.magic = magic;
      operands = {read(reg), operands[0], operands[1]};
    });
    value.operands = operands;
    // A magic number may be given a sign by a logic instruction.
    value.magic =
        name == "LOP3" && (value.magic || (sources.b.is_immediate() && is_magic(sources.b.bits)));
    value.approximate |= rounds || name == "MUFU";
    value.quotient = name == "MUFU" || rounds;
    value.from_fp64 |= name == "F2F" && instruction.effects.reads.general_count() == 2;
    value.constant &= !value.approximate;
    return values_.add(value);
  }

  ValueId fp32_result(const ir::Instruction& instruction) {
    const isa::Ffma operands = isa::decode_fp32(instruction.word);
    if (isa::is_ffma(instruction.word)) {
      return visit_(instruction, {read(operands.a), read(operands.b), read(operands.c)});
    }
    const bool multiplies = isa::kOperation.get(instruction.word) == isa::kFmulOperation;
    const ValueId first = read(operands.a), second = read(multiplies ? operands.b : operands.c);
    if (!multiplies && (first == 0 || second == 0)) return first + second;
    const Value &x = values_[first], &y = values_[second];
    Value value = combined(x, y);
    value.operands = {first, 0, second};
    value.subtracts = !multiplies && operands.a.negate != operands.c.negate;
    if (multiplies) {
      value.products[0] = {first, second};
      value.quotient = x.quotient || y.quotient;
    } else {
      value.products = {x.products[x.products[0].a == 0], y.products[y.products[0].a == 0]};
      value.approximate |= x.magic || y.magic || operands.mode.rounding != isa::Rounding::nearest;
    }
    return values_.add(value);
  }

  const ir::Function& function_;
  const std::vector<ir::Edges> graph_;
  Values& values_;
  const FfmaVisitor& visit_;
  const RegisterSet named_;
  const ValueId returned_;
  std::vector<RegisterSet> written_;
  std::vector<std::optional<Registers>> at_exit_;

  Registers now_;
  isa::Condition guard_;  // of the current instruction
  std::map<Reg, GuardedWrite> guarded_;
};

}  // namespace

Value combined(const Value& a, const Value& b) {
  return {.may_use = a.may_use | b.may_use,
          .must_use = a.must_use | b.must_use,
          .constant = a.constant && b.constant,
          .approximate = a.approximate || b.approximate,
          .from_fp64 = a.from_fp64 || b.from_fp64,
          .after_split = a.after_split || b.after_split};
}

ValueId Values::add(const Value& value) {
  values_.push_back(value);
  return ValueId(values_.size() - 1);
}

ValueId Values::add_input(Value value) {
  value.must_use = value.may_use = Inputs().set(inputs_++ % Inputs().size());
  value.constant = false;
  return add(value);
}

ValueId Values::literal(const Source& source) {
  const std::uint32_t bits = source.magnitude().bits;
  const auto [entry, is_new] =
      literals_.try_emplace(std::uint64_t{bits} << 1 | unsigned(source.is_immediate()));
  if (is_new)
    entry->second = add({.constant = true, .magic = source.is_immediate() && is_magic(bits)});
  return entry->second;
}

ValueId Values::either(ValueId a, ValueId b) {
  if (a == b) return a;
  const Value &x = values_[a], &y = values_[b];
  Value value = combined(x, y);
  value.operands = {a, b};
  value.products = {x.products[0], y.products[0]};
  value.from_fp64 = (x.from_fp64 || x.constant) && (y.from_fp64 || y.constant) && !value.constant;
  value.magic = x.magic || y.magic;
  value.quotient = x.quotient || y.quotient;
  value.horner = (x.horner || x.constant) && (y.horner || y.constant);
  // The quick path of a division or root joins its slow path only when the result is complete.
  if (x.finished || y.finished) {
    value.approximate = false;
    return add(value);
  }
  if (x.constant || y.constant) return add(value);
  value.must_use = x.must_use & y.must_use;
  if ((x.may_use & y.may_use).none()) {
    value.must_use.set(inputs_++ % Inputs().size());
    value.may_use |= value.must_use;
  }
  return add(value);
}

void follow_values(const ir::Function& function, Values& values, const FfmaVisitor& visit) {
  ValueWalk(function, values, visit).run();
}

}  // namespace ffmafix::analysis
