#include "rewriter/passes/timeline.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"
#include "rewriter/passes/reuse.hpp"

namespace ffmafix::passes {

using ir::Instruction;
using isa::RegisterSet;
using isa::Unit;

void Timeline::Pipes::take(Unit unit, Cycle time) {
  if (isa::uses_fp32_pipe(unit)) fp32 = time;
  if (unit == Unit::imad) imad = time;
  if (unit == Unit::alu) alu = time;
}

Cycle Timeline::Pipes::free_for(Unit unit, isa::Arch arch) const {
  if (unit == Unit::alu) return alu + Cycle{isa::kAluInterval};
  if (!isa::uses_fp32_pipe(unit)) return 0;
  const Cycle time = fp32 + Cycle(isa::facts_of(arch).fp32_interval);
  const unsigned after_imad =
      unit == Unit::imad ? isa::kImadInterval : isa::facts_of(arch).fp32_interval_after_imad;
  return std::max(time, imad + Cycle(after_imad));
}

Timeline::Timeline(isa::Arch arch, std::span<const Instruction> input,
                   std::span<const analysis::Point> points)
    : arch_(arch), input_(input), points_(points), original_time_{0} {
  for (const Instruction& instruction : input) {
    original_time_.push_back(original_time_.back() + Cycle(isa::stall_of(instruction.word)));
  }
  output_.reserve(2 * input.size());
}

Cycle Timeline::slot() const {
  const isa::Effects& next = input_[next_].effects;
  const Cycle time =
      std::max({first_free_cycle(), stall_end_, pipes_of_new_code_.free_for(next.unit, arch_)});
  return isa::is_simple(next.unit) ? time : std::max(time, release_time(next.writes));
}

Cycle Timeline::release_time(const RegisterSet& registers) const {
  Cycle time = 0;
  for (const ScratchRead& read : last_scratch_reads_) {
    if (read.registers.intersects(registers))
      time = std::max(time, read.issue + Cycle(isa::overwrite_latency(arch_)));
  }
  return time;
}

Cycle Timeline::first_cycle(Unit unit) const {
  return std::max({first_free_cycle(), place_taken_at_, pipes_.free_for(unit, arch_)});
}

/// The distance that ptxas left to `user` is always enough for the FP32 pipe, also from writers in
/// earlier blocks. The ALU needs its sources a cycle later.
Cycle Timeline::operand_time(std::size_t user, const RegisterSet& operands, Unit unit) const {
  const Cycle margin = unit == Unit::alu ? isa::kCrossPipeLatency - isa::kSamePipeLatency : 0;
  Cycle time = std::min(original_time_[user] + margin, Cycle{isa::kLongestLatency});
  for (const Write& write : recent_writes_) {
    const isa::Effects& effects = input_[write.index].effects;
    // A fence may be what makes an operand ready, as the wait for a wgmma does.
    const RegisterSet shared =
        analysis::is_fence(input_[write.index]) ? operands : effects.writes & operands;
    if (shared.empty()) continue;
    const bool known =
        isa::is_simple(effects.unit) && (shared - RegisterSet::all_general()).empty();
    const auto latency =
        Cycle(known ? isa::simple_latency(effects.unit, unit) : isa::latency_bound(effects));
    const Cycle in_original = original_time_[user] - original_time_[write.index];
    time = std::max(time, write.issue + std::min(latency, in_original + margin));
  }
  return time;
}

const analysis::Flight& Timeline::flight() const {
  return has_waited_ ? points_[next_].flight_at_issue : points_[next_].flight;
}

RegisterSet Timeline::just_written(Cycle time) const {
  RegisterSet registers;
  for (const Write& write : recent_writes_) {
    if (write.issue + Cycle{isa::kCrossPipeLatency} > time)
      registers |= input_[write.index].effects.writes;
  }
  return registers;
}

bool Timeline::may_insert() const {
  if (next_ == 0) return true;
  const Instruction& previous = input_[next_ - 1];
  return !analysis::is_fence(previous) && previous.effects.unit != Unit::tensor;
}

bool Timeline::has_yet_to_wait(std::size_t index) const {
  return isa::kWaitMask.get(input_[index].word) != 0 && !(index == next_ && has_waited_);
}

bool Timeline::is_readable(std::size_t user, const RegisterSet& operands,
                           const Window& window) const {
  const bool waits = window.waits || has_yet_to_wait(user);
  return !operands.intersects(window.written) &&
         !(waits && operands.intersects(flight().being_written));
}

void Timeline::pass_over(std::size_t index, const RegisterSet& reads, Window& window) const {
  const RegisterSet& writes = input_[index].effects.writes;
  window.written |= writes;
  window.used |= writes | reads;
  window.waits = window.waits || has_yet_to_wait(index);
}

void Timeline::take_place_of_next() {
  place_taken_at_ = slot();
  wait_to_hand_on_ = isa::kWaitMask.get(input_[next_].word);
  has_waited_ = true;
}

void Timeline::append(const Instruction& instruction, Cycle time) {
  output_.push_back(instruction);
  times_.push_back(time);
  pipes_.take(instruction.effects.unit, time);
}

void Timeline::insert(Instruction instruction, Cycle time) {
  if (!output_.empty()) drop_reuse_before_insertion(output_.back());
  // Insert a NOP when the previous instruction's stall count cannot cover the gap.
  const bool needs_nop =
      output_.empty()
          ? time > 0
          : time > std::max(stall_end_, times_.back() + Cycle{isa::kLongestStallWithoutYield});
  if (needs_nop)
    append(ir::make_instruction(arch_, isa::with_stall(isa::nop(), 1, isa::Pipe::nop)),
           output_.empty() ? 0 : time - 1);
  instruction.word = isa::waiting_for(instruction.word, std::exchange(wait_to_hand_on_, 0));
  append(instruction, time);
  pipes_of_new_code_.take(instruction.effects.unit, time);
}

void Timeline::issue_next(const Instruction& replacement, Cycle time, const RegisterSet& scratch) {
  append(replacement, time);
  if (!scratch.empty()) last_scratch_reads_ = {last_scratch_reads_.back(), {scratch, time}};
  stall_end_ = time + Cycle(isa::stall_of(input_[next_].word));
  std::erase_if(recent_writes_, [&](const Write& write) {
    const isa::Effects& effects = input_[write.index].effects;
    const bool quick =
        effects.unit == Unit::fp32 ||
        (isa::is_simple(effects.unit) && !effects.writes.intersects(RegisterSet::all_predicates()));
    return write.issue + Cycle(quick ? isa::kCrossPipeLatency : isa::latency_bound(effects)) <=
           time;
  });
  recent_writes_.push_back({next_++, time});
  has_waited_ = false;
  wait_to_hand_on_ = 0;
}

std::vector<Instruction> Timeline::finish() {
  // The next block may start by loading into the last scratch register.
  times_.push_back(std::max(stall_end_, release_time(RegisterSet::all_general())));
  for (std::size_t i = 0; i < output_.size(); ++i) {
    isa::Word& word = output_[i].word;
    const auto stall = unsigned(times_[i + 1] - times_[i]);
    const isa::Effects& effects = output_[i].effects;
    if (stall == isa::stall_of(word)) continue;
    if (isa::is_simple(effects.unit) || stall == 1 || effects.pipe == isa::Pipe::nop) {
      word = isa::with_stall(word, stall, effects.pipe);
    } else {
      word = isa::kStall.set(word, stall);
    }
  }
  return std::move(output_);
}

Instruction in_place_of(const Instruction& original, isa::Arch arch, isa::Word word) {
  word = isa::guarded(word, isa::guard_of(original.word));
  word = isa::kReuse.set(isa::kControl.set(word, isa::kControl.get(original.word)), 0);
  Instruction instruction = ir::make_instruction(arch, word);
  instruction.origin = original.origin;
  return instruction;
}

}  // namespace ffmafix::passes
