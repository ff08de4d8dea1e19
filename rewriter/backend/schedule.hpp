#pragma once

#include "rewriter/backend/layout.hpp"
#include "rewriter/backend/moves.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::backend {

/// What the blocks of one function share while they are scheduled.
struct Surroundings {
  ir::Function& function;  ///< for its labels
  unsigned scoreboard;
  std::vector<Code>& out_of_line;
};

/// Puts each result in its site's place, and the other steps as early before it as hides their
/// latency, as far as their operands and the free registers allow. `make_room` must have run.
Result<Code> schedule(const BlockView& block, const Steps& graph, Surroundings surroundings);

}  // namespace ffmafix::backend
