#pragma once

#include "rewriter/check/walk.hpp"

namespace ffmafix::check {

/// Where the rewrite has each reachable instruction of the original; kNowhere for the others.
struct Alignment {
  std::vector<Index> start;     ///< of a block's first instruction: where a branch to it leads
  std::vector<Index> position;  ///< of the instruction itself, or of the last that replaces it
  std::vector<Trace> traces;    ///< by block
  unsigned spill_bytes = 0;
  Summary summary;
};

/// A place in the original, and the one that a symbol or a table of the rewrite gives for it.
struct Claim {
  Index original, rewritten;
};

/// Follows both versions from their entries, block by block. All that names one block, be it a
/// branch, a return address or one of `claims`, must name the same place in the rewrite.
Result<Alignment> align(const Versions& versions, const std::vector<Claim>& claims,
                        Evaluator& evaluator);

}  // namespace ffmafix::check
