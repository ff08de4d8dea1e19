#include "rewriter/check/walk.hpp"

#include "rewriter/check/flight.hpp"
#include "rewriter/check/inserted.hpp"
#include "rewriter/isa/print.hpp"

namespace ffmafix::check {
namespace {

using isa::Flow;
using isa::Reg;
using isa::RegisterSet;
using isa::Word;

constexpr isa::Field kGuardBits{12, 4};
/// Where a relocation of code keeps its addend.
constexpr isa::Field kRelocatedValue = isa::kWide;

class Walker {
 public:
  Walker(const Versions& versions, const WalkPlan& plan, Terms& terms, Evaluator& evaluator)
      : versions_(versions),
        plan_(plan),
        terms_(terms),
        evaluator_(evaluator),
        original_(terms),
        thread_(versions, terms, walk_.trace, plan.start) {}

  Result<Walk> run() {
    for (Index origin = plan_.block.first; origin < plan_.block.end; ++origin)
      FFMAFIX_CHECK(find_counterpart(origin));
    FFMAFIX_CHECK(finish());
    walk_.end = thread_.pc;
    walk_.spill_bytes = unsigned(thread_.spill_bytes());
    return std::move(walk_);
  }

 private:
  Status find_counterpart(Index origin) {
    // The first near miss explains a failure better than whatever stops the walk later.
    std::optional<Failure> near_miss;
    struct Miss {
      Index at;
      Verdict verdict;
    };
    std::optional<Miss> miss;
    for (;;) {
      const Index at = thread_.pc;
      if (at < versions_.rewritten.size()) {
        if (is_same_instruction(origin, at)) {
          const RegisterSet wrong = wrong_inputs(versions_.original[origin]);
          if (wrong.empty()) return keep(origin);
          if (!near_miss)
            near_miss = versions_.fault(origin, at, "finds another value in " + isa::print(wrong));
        } else if (may_replace(versions_.original[origin], versions_.rewritten[at])) {
          const Verdict verdict = verdict_on(origin, thread_);
          if (!is_allowed(origin, verdict)) {
            if (!miss || miss->verdict == Verdict::differs) miss = {at, verdict};
          } else if (!plan_.looks_ahead || !comes_again(origin)) {
            return replace(origin, verdict);
          }
        }
      }
      const Status ran = thread_.run_inserted(origin);
      if (!ran && miss) {
        return versions_.fault(
            origin, miss->at,
            (miss->verdict == Verdict::split ? "rounds twice, where the mode keeps the bits of "
                                             : "does not give the result of ") +
                versions_.original.describe(origin));
      }
      if (!ran) return near_miss.value_or(Failure(ran.error()));
      suspects_ |= thread_.take_written();
    }
  }

  bool is_same_instruction(Index origin, Index at) const {
    const Instruction &old = versions_.original[origin], &now = versions_.rewritten[at];
    if (isa::kOpcode.get(old.word) != isa::kOpcode.get(now.word) ||
        old.relocation != now.relocation)
      return false;
    Word word = now.word;
    if (old.target != kNowhere && old.flow == now.flow) {
      word = isa::with_relative_target(versions_.original.arch, word, offset_of(origin),
                                       offset_of(old.target));
    } else if (plan_.address_loads.contains(origin) ||
               (old.relocation != 0 && old.effects.opcode == isa::Opcode::mov)) {
      word = kRelocatedValue.set(word, kRelocatedValue.get(old.word));
    } else if (is_stack_access(old)) {
      if (kLocalOffset.get_signed(word) - thread_.lowered() != kLocalOffset.get_signed(old.word))
        return false;
      word = kLocalOffset.set(word, kLocalOffset.get(old.word));
    }
    // An inserted NOP is told from the original's by its waits.
    const bool waits_as_long = (isa::kWaitMask.get(old.word) & ~isa::kWaitMask.get(now.word)) == 0;
    return without_control(word) == without_control(old.word) &&
           (old.effects.opcode != isa::Opcode::nop || waits_as_long);
  }

  static bool is_stack_access(const Instruction& instruction) {
    return is_local_access(instruction.word) &&
           Reg(isa::kSourceA.get(instruction.word)) == Reg::stack_pointer;
  }

  /// Those of `registers` whose values differ in a lane where `condition` holds.
  RegisterSet differing(const RegisterSet& registers, Input condition) {
    RegisterSet wrong;
    for_each_slot(registers & suspects_, [&](Slot slot) {
      if (original_[slot] == thread_.machine[slot]) {
        suspects_ -= register_in(slot);
      } else if (terms_.given(condition, original_[slot]) !=
                 terms_.given(condition, thread_.machine[slot])) {
        wrong |= register_in(slot);
      }
    });
    if (thread_.lowered() != 0) wrong |= registers & RegisterSet::of(Reg::stack_pointer);
    return wrong;
  }

  Input always() { return {terms_.immediate(1)}; }

  RegisterSet wrong_inputs(const Instruction& instruction) {
    RegisterSet inputs = instruction.effects.reads;
    if (instruction.effects.writes.contains(Reg::stack_pointer) && thread_.lowered() != 0)
      return RegisterSet::of(Reg::stack_pointer);
    if (is_stack_access(instruction) && thread_.lowered() != 0) inputs.erase(Reg::stack_pointer);
    // Only these work in each lane alone; others may read what a lane with a false guard holds.
    const isa::Unit unit = instruction.effects.unit;
    const bool is_lane_wise =
        unit == isa::Unit::fp32 || unit == isa::Unit::imad || unit == isa::Unit::alu;
    return differing(inputs, is_lane_wise ? original_.guard(instruction) : always());
  }

  Status keep(Index origin) {
    const Instruction& instruction = versions_.original[origin];
    const bool is_uniform = instruction.effects.unit == isa::Unit::uniform;
    const Input guard = is_uniform ? Input{terms_.unknown()} : original_.guard(instruction);
    for_each_slot(instruction.effects.writes, [&](Slot slot) {
      const Value value = terms_.unknown();
      if (original_[slot] == thread_.machine[slot]) {
        original_.set(slot, value);
        thread_.machine.set(slot, value);
        return;
      }
      const Input written = instruction.effects.kills().intersects(register_in(slot))
                                ? guard
                                : Input{terms_.unknown()};
      assign(slot, written, value, thread_.machine[slot]);
    });
    walk_.summary.kept += isa::is_ffma(instruction.word) ? 1 : 0;
    walk_.trace.push_back({Step::Role::kept, thread_.pc++, origin});
    return {};
  }

  /// Gives `slot` the same `value` on both sides where `guard` holds. Elsewhere the rewrite has
  /// `rest`.
  void assign(Slot slot, Input guard, Value value, Value rest) {
    const Input otherwise{guard.value, !guard.negated};
    const bool agree = terms_.given(otherwise, rest) == terms_.given(otherwise, original_[slot]);
    original_.set(slot, agree ? value : terms_.select(guard, value, original_[slot]));
    thread_.machine.set(slot, agree ? value : terms_.select(guard, value, rest));
    suspects_ |= register_in(slot);
  }

  static bool may_replace(const Instruction& old, const Instruction& now) {
    return (isa::is_ffma(old.word) || isa::is_dp4a(old.word)) && is_quick(now.effects.unit) &&
           old.effects.writes == now.effects.writes && Machine::models(now.word) &&
           kGuardBits.get(old.word) == kGuardBits.get(now.word);
  }

  bool needs_bits(Index origin) const { return versions_.promise.keeps_bits_of(offset_of(origin)); }

  bool is_allowed(Index origin, Verdict verdict) const {
    return verdict == Verdict::exact || (verdict == Verdict::split && !needs_bits(origin));
  }

  Verdict verdict_on(Index origin, const Thread& thread) {
    const Instruction &old = versions_.original[origin], &now = versions_.rewritten[thread.pc];
    const Input guard = original_.guard(old);
    if (thread.machine.guard(now) != guard) return Verdict::differs;
    return evaluator_.compare(terms_, original_.arithmetic(old), thread.machine.result(now), guard,
                              needs_bits(origin));
  }

  /// Whether a later instruction gives the result too, so that this one is only a step towards it:
  /// an exact sequence may keep the twice-rounded sum in its destination.
  bool comes_again(Index origin) {
    constexpr unsigned kFarthest = 512;
    const Code& code = versions_.rewritten;
    const Instruction& old = versions_.original[origin];
    Index next = origin + 1;
    const auto is_site = [&](isa::Word word) { return isa::is_ffma(word) || isa::is_dp4a(word); };
    while (next < plan_.block.end && is_site(versions_.original[next].word)) ++next;
    Trace unused;
    Thread ahead(thread_, unused);
    for (unsigned i = 0; i < kFarthest && ahead.run_inserted(origin); ++i) {
      if (ahead.pc >= code.size() || ahead.pc == plan_.next_start ||
          (next < plan_.block.end && is_same_instruction(next, ahead.pc)))
        break;
      if (may_replace(old, code[ahead.pc]) && is_allowed(origin, verdict_on(origin, ahead)))
        return true;
    }
    return false;
  }

  Status replace(Index origin, Verdict verdict) {
    const Instruction& old = versions_.original[origin];
    const Input guard = original_.guard(old);
    Summary& summary = walk_.summary;
    ++(isa::is_dp4a(old.word)      ? summary.dot_products
       : verdict == Verdict::split ? summary.split
                                   : summary.exact);
    for_each_slot(old.effects.writes,
                  [&](Slot slot) { assign(slot, guard, terms_.unknown(), thread_.machine[slot]); });
    walk_.trace.push_back({Step::Role::result, thread_.pc++, origin});
    return {};
  }

  RegisterSet wrong_at_end() {
    return differing(plan_.block.live_out | RegisterSet::of(Reg::stack_pointer), always());
  }

  /// Runs what stands between the block's last instruction and the next block.
  Status finish() {
    const Block& block = plan_.block;
    const Index last = block.end - 1;
    const bool is_open = block.falls_through && !isa::ends_block(versions_.original[last].flow);
    const auto is_done = [&] {
      return plan_.next_start == kNowhere ? wrong_at_end().empty() : thread_.pc >= plan_.next_start;
    };
    const RegisterSet wrong_before = wrong_at_end();
    while (is_open && !is_done() && thread_.run_inserted(block.end))
      suspects_ |= thread_.take_written();
    if (const RegisterSet wrong = wrong_at_end(); !wrong.empty()) {
      return fail_at(offset_of(last), "after this instruction the rewrite has another value in " +
                                          isa::print(wrong_before.empty() ? wrong : wrong_before) +
                                          ", which is live");
    }
    if (block.falls_through && plan_.next_start != kNowhere && thread_.pc != plan_.next_start) {
      return fail_at(offset_of(block.end),
                     "a branch or a table of the rewrite misses this instruction");
    }
    return {};
  }

  const Versions& versions_;
  const WalkPlan& plan_;
  Terms& terms_;
  Evaluator& evaluator_;
  Walk walk_;
  Machine original_;
  Thread thread_;
  RegisterSet suspects_;  // all other registers are the same on both sides
};

}  // namespace

Result<Walk> walk_block(const Versions& versions, const WalkPlan& plan, Terms& terms,
                        Evaluator& evaluator) {
  terms.clear();
  return Walker(versions, plan, terms, evaluator).run();
}

}  // namespace ffmafix::check
