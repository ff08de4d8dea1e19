#pragma once

#include <map>

#include "rewriter/check/machine.hpp"
#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// The rewrite's side of a walk. It runs inserted code: arithmetic, spills below the stack pointer,
/// calls of subroutines, and branches that the whole warp takes together.
class Thread {
 public:
  Thread(const Versions& versions, Terms& terms, Trace& trace, Index start)
      : machine(terms), pc(start), versions_(versions), terms_(terms), trace_(trace) {}
  /// A copy that records its steps elsewhere.
  Thread(const Thread& other, Trace& trace)
      : Thread(other.versions_, other.terms_, trace, other.pc) {
    machine = other.machine;
    lowered_ = other.lowered_;
    spilled_ = other.spilled_;
  }

  Machine machine;
  Index pc;

  /// By how many bytes the stack pointer is below the original's.
  std::int64_t lowered() const { return lowered_; }
  /// The most bytes that spills have taken below the original's stack.
  std::int64_t spill_bytes() const { return spill_bytes_; }
  /// Those written since the last call.
  isa::RegisterSet take_written() { return std::exchange(written_, {}); }

  /// Runs the instruction at `pc`, and after a call or a branch all up to where it comes back.
  Status run_inserted(Index origin);

 private:
  Status step(Index origin);
  Status run_call(Index origin);
  Status run_branch(Index origin);
  bool move_stack_pointer(const Instruction& instruction);
  bool access_stack(const Instruction& instruction);
  bool access_below_base(const Instruction& instruction);
  bool access_slot(const Instruction& instruction, std::int64_t address);
  Status record(Index origin);

  const Versions& versions_;
  Terms& terms_;
  Trace& trace_;
  isa::RegisterSet written_;
  std::int64_t lowered_ = 0, spill_bytes_ = 0;
  std::map<std::int64_t, Value> spilled_;  // by offset from the original's stack pointer
  Index last_origin_ = kNowhere;
  unsigned steps_since_origin_ = 0;
};

}  // namespace ffmafix::check
