#pragma once

#include "rewriter/backend/schedule.hpp"

namespace ffmafix::backend {

/// Schedules a routine like any fragment, and adds it to the code that is out of line. It returns
/// just before its result, which each caller gives with its own register and guard.
Status write_routine(Routine& routine, Surroundings surroundings);

}  // namespace ffmafix::backend
