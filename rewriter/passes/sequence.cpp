#include "rewriter/passes/sequence.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::passes {
namespace {

using isa::RegisterSet;
using isa::Unit;

/// Another unit may need a source from outside this much later than the FP32 pipe does.
constexpr unsigned kOutsideMargin = 2;

/// From a simple instruction or a vote to a reader of its result; 0 if `consumer` reads none.
unsigned latency(const ir::Instruction& producer, const ir::Instruction& consumer) {
  const RegisterSet shared = producer.effects.writes & consumer.effects.reads;
  if (shared.empty()) return 0;
  const Unit from = producer.effects.unit, to = consumer.effects.unit;
  if (shared.intersects(RegisterSet::all_predicates())) {
    const bool as_operand =
        from == Unit::alu && to == Unit::alu && !shared.contains(isa::guard_of(consumer.word).pred);
    return as_operand ? isa::kSamePipeLatency : isa::kGuardLatency;
  }
  if (producer.effects.pipe == isa::Pipe::vote) return isa::kCrossPipeLatency;
  if (!isa::is_simple(from)) return 0;
  return isa::is_simple(to) ? isa::simple_latency(from, to) : isa::kToOtherUnitLatency;
}

}  // namespace

unsigned Sequence::earliest(const ir::Instruction& instruction) const {
  const Unit unit = instruction.effects.unit;
  unsigned time = next_time_;
  if (!steps_.empty() && !isa::uses_fp32_pipe(unit)) time = std::max(time, kOutsideMargin);
  for (std::size_t i = steps_.size(); i-- > 0 && times_[i] + isa::kGuardLatency > time;) {
    const ir::Instruction& earlier = steps_[i].instruction;
    unsigned distance = latency(earlier, instruction);
    if (isa::uses_fp32_pipe(unit) && isa::uses_fp32_pipe(earlier.effects.unit)) {
      distance = std::max(distance, isa::facts_of(arch_).fp32_interval);
    } else if (unit == Unit::alu && earlier.effects.unit == Unit::alu) {
      distance = std::max(distance, isa::kAluInterval);
    } else if (!isa::is_simple(unit) && instruction.effects.writes.intersects(
                                            earlier.effects.reads | earlier.effects.writes)) {
      distance = std::max(distance, isa::kToOtherUnitLatency);
    }
    time = std::max(time, times_[i] + distance);
  }
  return time;
}

ir::Instruction& Sequence::add(isa::Word word) {
  ir::Instruction instruction = ir::make_instruction(arch_, word);
  const unsigned time = earliest(instruction);
  if (!steps_.empty()) {
    ir::Instruction& previous = steps_.back().instruction;
    previous.word = isa::with_stall(previous.word, time - times_.back(), previous.effects.pipe);
  }
  if (std::exchange(must_wait_, false))
    instruction.word = isa::waiting_for(word, 1U << scoreboard_);

  // Slow instructions occur only on rare paths, so each simply finishes before the next starts.
  // FP64 has a fixed latency on some chips of an architecture and a scoreboard on others.
  const Unit unit = instruction.effects.unit;
  must_wait_ =
      unit == Unit::variable || (unit == Unit::fp64 && isa::facts_of(arch_).fp64_has_scoreboards);
  if (must_wait_) instruction.word = isa::kWriteBarrier.set(instruction.word, scoreboard_);
  unsigned stall = unit == Unit::variable ? isa::kScoreboardLatency : 1;
  if (unit == Unit::fp64) stall = isa::kMaxStall;
  if (isa::ends_block(instruction.flow)) stall = isa::kBranchStall;
  next_time_ = time + stall;
  times_.push_back(time);
  return steps_.emplace_back(Step{std::exchange(next_label_, {}), instruction}).instruction;
}

void Sequence::replace(const ir::Instruction& original) {
  isa::Word& first = steps_.front().instruction.word;
  first = isa::waiting_for(first, isa::kWaitMask.get(original.word));
  ir::Instruction& last = steps_.back().instruction;
  last.word = isa::with_stall(
      last.word, std::max(isa::stall_of(original.word), isa::overwrite_latency(arch_)));
  for (const isa::Field barrier : {isa::kReadBarrier, isa::kWriteBarrier}) {
    last.word = barrier.set(last.word, barrier.get(original.word));
  }
  last.origin = original.origin;
}

void Sequence::close() {
  isa::Word& last = steps_.back().instruction.word;
  last = isa::kStall.set(last, isa::kBranchStall);
}

void append_step(ir::Function& function, std::vector<ir::Block>& blocks,
                 const Sequence::Step& step) {
  const bool after_branch = !blocks.empty() && !blocks.back().instructions.empty() &&
                            isa::ends_block(blocks.back().instructions.back().flow);
  if (step.label || after_branch)
    blocks.push_back({step.label ? *step.label : function.new_label()});
  blocks.back().instructions.push_back(step.instruction);
}

}  // namespace ffmafix::passes
