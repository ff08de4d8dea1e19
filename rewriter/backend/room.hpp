#pragma once

#include "rewriter/backend/sites.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::backend {

struct Room {
  unsigned count = 0;  ///< the register count that the function may grow to
  unsigned scoreboard = 0;
  /// By block; empty for one without sites.
  std::vector<std::vector<analysis::Point>> points;
};

/// Makes sure that each fragment finds registers to run in its written order in its site's place:
/// by a higher register count, then by spills, and by keeping predicates in registers. That code
/// is pinned like the original's, and what it frees is simply dead for a while. Also gives each
/// call its routine.
Result<Room> make_room(ir::Function& function, Sites& sites);

}  // namespace ffmafix::backend
