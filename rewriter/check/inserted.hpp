#pragma once

#include <map>

#include "rewriter/check/meaning.hpp"
#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// The rewrite's side of a walk. It runs inserted code: arithmetic, spills below the stack pointer,
/// calls of subroutines, and branches that the whole warp takes together.
class Thread {
 public:
  Thread(const Versions& versions, Terms& terms, Trace& trace, const Machine& start, Index first)
      : machine(start), pc(first), versions_(versions), terms_(terms), trace_(trace) {}

  Machine machine;
  Index pc;

  /// By how many bytes the stack pointer is below the original's.
  std::int64_t lowered() const { return lowered_; }
  /// The most bytes that spills have taken below the original's stack.
  std::int64_t spill_bytes() const { return spill_bytes_; }

  /// What the instruction at `pc` would give, if it is arithmetic.
  std::optional<Results> results() const;
  /// Runs that instruction, and after a call or a branch all up to where it comes back.
  Status run_inserted(Index origin);
  /// The same for one whose results are known already.
  void run_inserted(Index origin, const Results& results);

 private:
  Status step(Index origin);
  void write(const Results& results);
  Status run_call(Index origin);
  Status run_branch(Index origin);
  bool serves_spill(const Instruction& instruction);
  bool move_stack_pointer(const Instruction& instruction);
  bool access_stack(const Instruction& instruction);
  bool access_below_base(const Instruction& instruction);
  bool access_slot(const Instruction& instruction, std::int64_t address);
  Status record(Index origin);

  const Versions& versions_;
  Terms& terms_;
  Trace& trace_;
  std::int64_t lowered_ = 0, spill_bytes_ = 0;
  bool has_lost_stack_ = false;            // inserted arithmetic has written R1
  std::map<std::int64_t, Value> spilled_;  // by offset from the original's stack pointer
  unsigned steps_ = 0;                     // of the call or the branch that is being run
};

}  // namespace ffmafix::check
