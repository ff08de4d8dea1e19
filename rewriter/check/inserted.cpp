#include "rewriter/check/inserted.hpp"

namespace ffmafix::check {
namespace {

using isa::Field;
using isa::Flow;
using isa::Reg;
using isa::Word;

/// Far above the longest subroutine or slow path; it ends a loop in inserted code.
constexpr unsigned kMostStepsOutOfLine = 4096;
constexpr std::int64_t kStackAlignment = 16, kSlotBytes = 4;

/// The modifiers of a plain BRA; of CALL.REL.NOINC and RET.REL.NODEC; of a 32-bit LDL or STL.
constexpr Field kFlowModifiers{82, 10}, kWarpTest{32, 2};
constexpr unsigned kPlainBranch = 0xe0, kPlainCall = 0xf0, kPlainAccess = 0x1008;
constexpr unsigned kStoreLocalWithUniform = 0x987;

Slot data_of(const Instruction& access) {
  return Slot((access.effects.opcode == isa::Opcode::stl ? isa::kWideRegister : isa::kDest)
                  .get(access.word));
}

bool is_transfer(const Instruction& instruction, isa::Opcode opcode, unsigned modifiers) {
  return instruction.effects.opcode == opcode && instruction.target != kNowhere &&
         kFlowModifiers.get(instruction.word) == modifiers && kWarpTest.get(instruction.word) == 0;
}

}  // namespace

Status Thread::record(Index origin) {
  if (pc >= versions_.rewritten.size() || ++steps_ > kMostStepsOutOfLine)
    return fail_at(offset_of(origin), "the rewrite never comes to this instruction");
  trace_.push_back({Step::Role::inserted, pc, origin});
  return {};
}

Status Thread::run_inserted(Index origin) {
  steps_ = 0;
  const Flow flow = pc < versions_.rewritten.size() ? versions_.rewritten[pc].flow : Flow::next;
  return flow == Flow::call   ? run_call(origin)
         : flow == Flow::jump ? run_branch(origin)
                              : step(origin);
}

void Thread::run_inserted(Index origin, const Results& results) {
  trace_.push_back({Step::Role::inserted, pc, origin});
  write(results);
}

std::optional<Results> Thread::results() const {
  const Instruction& instruction = versions_.rewritten[pc];
  const isa::Effects& effects = instruction.effects;
  if (effects.reads.contains(Reg::stack_pointer) || effects.writes.contains(Reg::stack_pointer)) {
    if (lowered_ != 0 || (!versions_.stack_base && stack_pointer_step(instruction)))
      return std::nullopt;
  }
  return results_of_inserted(instruction, machine, terms_);
}

void Thread::write(const Results& results) {
  const Input guard = machine.guard(versions_.rewritten[pc++]);
  for (const auto& [slot, value] : results) {
    machine.set(slot, guard == kAlways ? value : terms_.select(guard, value, machine[slot]));
    has_lost_stack_ = has_lost_stack_ || slot == kStackPointerSlot;
  }
}

Status Thread::step(Index origin) {
  FFMAFIX_CHECK(record(origin));
  if (const std::optional<Results> given = results()) {
    write(*given);
  } else if (serves_spill(versions_.rewritten[pc])) {
    ++pc;
  } else {
    return versions_.fault(
        origin, pc, "is neither " + versions_.original.describe(origin) + " nor a step towards it");
  }
  return {};
}

bool Thread::serves_spill(const Instruction& instruction) {
  if (versions_.stack_base) return pc == 0 || access_below_base(instruction);
  return !has_lost_stack_ && (move_stack_pointer(instruction) || access_stack(instruction));
}

bool Thread::move_stack_pointer(const Instruction& instruction) {
  const std::optional<std::int32_t> bytes = stack_pointer_step(instruction);
  if (!bytes || *bytes % kStackAlignment != 0 || *bytes > lowered_) return false;
  lowered_ -= *bytes;
  spill_bytes_ = std::max(spill_bytes_, lowered_);
  spilled_.erase(spilled_.begin(), spilled_.lower_bound(-lowered_));
  return true;
}

bool Thread::access_stack(const Instruction& instruction) {
  const Word word = instruction.word;
  const std::int64_t address = kLocalOffset.get_signed(word) - lowered_;
  return is_local_access(word) && Reg(isa::kSourceA.get(word)) == Reg::stack_pointer &&
         Reg(data_of(instruction)) != Reg::stack_pointer && address >= -lowered_ &&
         access_slot(instruction, address);
}

bool Thread::access_below_base(const Instruction& instruction) {
  const Word word = instruction.word;
  const bool is_local =
      isa::kOpcode.get(word) == kLoadLocal || isa::kOpcode.get(word) == kStoreLocalWithUniform;
  const std::int64_t address = kLocalOffset.get_signed(word);
  if (!is_local || !instruction.effects.reads.contains(*versions_.stack_base) ||
      Reg(isa::kSourceA.get(word)) != Reg::zero || !access_slot(instruction, address)) {
    return false;
  }
  spill_bytes_ = std::max(spill_bytes_, -address);
  return true;
}

bool Thread::access_slot(const Instruction& instruction, std::int64_t address) {
  if (!isa::is_unguarded(instruction.word) || kModifiers.get(instruction.word) != kPlainAccess ||
      address >= 0 || address % kSlotBytes != 0) {
    return false;
  }
  const Slot data = data_of(instruction);
  if (instruction.effects.opcode == isa::Opcode::stl) {
    spilled_[address] = machine[data];
  } else {
    machine.set(data, spilled_.contains(address) ? spilled_[address] : terms_.unknown());
  }
  return true;
}

Status Thread::run_call(Index origin) {
  const Code& code = versions_.rewritten;
  const Index call = pc;
  if (!is_transfer(code[call], isa::Opcode::call, kPlainCall) ||
      !isa::is_unguarded(code[call].word))
    return step(origin);
  FFMAFIX_CHECK(record(origin));
  for (pc = code[call].target; pc >= code.size() || code[pc].flow != Flow::return_relative;) {
    FFMAFIX_CHECK(pc < code.size() && code[pc].flow == Flow::jump ? run_branch(origin)
                                                                  : step(origin));
  }
  FFMAFIX_CHECK(record(origin));
  const auto address = Slot(isa::kSourceA.get(code[pc].word));
  if (!is_transfer(code[pc], isa::Opcode::ret, kPlainCall) || !isa::is_unguarded(code[pc].word) ||
      code[pc].target != 0 || address % 2 != 0 ||
      machine[address] != terms_.immediate(offset_of(call + 1)) ||
      machine[address + 1] != terms_.immediate(0)) {
    return versions_.fault(origin, pc, "does not return to its caller");
  }
  pc = call + 1;
  return {};
}

Status Thread::run_branch(Index origin) {
  const Code& code = versions_.rewritten;
  const Index branch = pc;
  const Input vote = machine.guard(code[branch]);
  if (!is_transfer(code[branch], isa::Opcode::bra, kPlainBranch) ||
      terms_[vote.value].op != Op::any_lane)
    return step(origin);
  FFMAFIX_CHECK(record(origin));
  const Machine before = machine;
  const auto stack = std::pair(lowered_, spilled_);

  trace_.push_back({Step::Role::fork, branch, origin});
  for (pc = code[branch].target; !code.is_plain_jump(pc);) FFMAFIX_CHECK(step(origin));
  if (!is_transfer(code[pc], isa::Opcode::bra, kPlainBranch)) return step(origin);
  FFMAFIX_CHECK(record(origin));
  const Index join = code[pc].target;
  const Machine taken = std::exchange(machine, before);
  bool keeps_stack = stack == std::pair(lowered_, spilled_);

  trace_.push_back({Step::Role::otherwise, branch, origin});
  for (pc = branch + 1; pc != join;) FFMAFIX_CHECK(step(origin));
  keeps_stack = keeps_stack && stack == std::pair(lowered_, spilled_);
  if (!keeps_stack)
    return versions_.fault(origin, branch, "leads to a spill on only one of its paths");
  trace_.push_back({Step::Role::join, branch, origin});
  machine.merge(vote, taken, terms_);
  return {};
}

}  // namespace ffmafix::check
