#pragma once

#include "rewriter/check/walk.hpp"

namespace ffmafix::check {

/// Where the rewrite has each reachable instruction of the original; kNowhere for the others, and
/// for those that it has deleted.
struct Alignment {
  std::vector<Index> start;     ///< of a block's first instruction: where a branch to it leads
  std::vector<Index> position;  ///< of the instruction itself, or of the last that replaces it
  std::vector<Walk> walks;      ///< by block
  unsigned spill_bytes = 0;
  Summary summary;
};

/// A place in the original, and the one that a symbol or a table of the rewrite gives for it.
struct Claim {
  Index original, rewritten;
};

/// Follows both versions from their entries, block by block. All that names one block, be it a
/// branch, a return address or one of `claims`, must name the same place in the rewrite.
///
/// A search in order takes each block alone, and wants every live register the same at its end.
/// The other follows values from block to block, and wants them the same only where they are read.
Result<Alignment> align(WalkContext& context, const std::vector<Claim>& claims, Search search);

}  // namespace ffmafix::check
