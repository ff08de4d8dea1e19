#pragma once

#include "rewriter/check/history.hpp"
#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// What the rewrite's registers hold from block to block, where deleted instructions make that
/// differ from the original. Each holds some value of the original, or else its own unknown one.
/// A loop starts with the first values that reach it, and loses those that do not come round.
class Carried {
 public:
  Carried(const Versions& versions, const History& history, const Terms& terms);

  Machine enter(Index block);
  /// Hands on what the walk of a block has left, and adds to `stale` the blocks that must be walked
  /// again. Fails if a callee or another section would see a value that is not the original's.
  Status leave(Index block, const Trace& trace, const Machine& machine, std::vector<Index>& stale);

 private:
  struct State {
    Machine entry, exit;  ///< kNoValue while nothing has reached a register
    bool is_walked = false;
    isa::RegisterSet read, written;  ///< by the rewrite; the first as they are at the entry
  };

  Status hand_on(Index block);
  Status hand_on_through_call(Index block);
  void follow_edge(Index block, Index next, Input condition, const isa::RegisterSet& registers);
  void meet(Index block, Slot slot, Value value);
  isa::RegisterSet differing(Index block, const isa::RegisterSet& registers, Input condition) const;
  Status require(Index block, const isa::RegisterSet& registers, Input condition) const;

  const Versions& versions_;
  const History& history_;
  const Terms& terms_;
  std::vector<State> states_;
  std::vector<Index> changed_, stale_;
};

/// The error for registers that differ after a block.
Failure live_value_differs(const Block& block, const isa::RegisterSet& registers);

}  // namespace ffmafix::check
