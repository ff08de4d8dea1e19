#pragma once

#include "rewriter/check/check.hpp"
#include "rewriter/check/evaluator.hpp"
#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// How the rewrite of one block went.
struct Walk {
  Trace trace;
  Index end = 0;             ///< the instruction after it
  unsigned spill_bytes = 0;  ///< the most by which it lowers the stack pointer
  Summary summary;
};

struct WalkPlan {
  const Block& block;
  Index start;
  /// Where the block into which it falls starts. If that is kNowhere, it ends as soon as it may.
  Index next_start;
  const std::map<Index, Index>& address_loads;
  /// Whether a site's result is the last instruction that gives its value, rather than the first.
  bool looks_ahead;
};

/// Runs a block and its rewrite side by side, on terms. Each original instruction must come again,
/// in order and with the same inputs, or be replaced by code that `evaluator` accepts; at the end
/// each live register must be the same. Code offsets are not compared.
Result<Walk> walk_block(const Versions& versions, const WalkPlan& plan, Terms& terms,
                        Evaluator& evaluator);

}  // namespace ffmafix::check
