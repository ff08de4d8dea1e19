#pragma once

#include "rewriter/rules/fragment/plan.hpp"

/// The cost rule of mode `throttled`. docs/cards.md has the rates.
namespace ffmafix::rules {

/// Decides for the FFMAs of one block, in order. A throttle spaces FFMAs out and lets other work
/// pass, so a block takes the longer of two times: that of its FFMAs, or that of its busiest pipe.
/// Each block is judged alone, which makes the choice good on whatever path a warp takes.
class ThrottledBlock {
 public:
  /// Counts what is planned already, and the other instructions but FFMA.
  ThrottledBlock(const Plan& plan, const ir::Block& block);

  /// Whether one more FFMA ends the block sooner than `replacement` would. Counts the faster.
  bool keeps_rather_than(const Fragment& replacement);

 private:
  struct Work {
    unsigned instructions = 0, fp32 = 0, alu = 0;

    void add(isa::Unit unit);
    void add(const Fragment& fragment);
    unsigned cycles() const;
  };

  Work work_;
  unsigned kept_ = 0;
};

}  // namespace ffmafix::rules
