#pragma once

#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// Establishes that a function can be launched or called as before, and declares the stack that its
/// spills take.
Status check_limits(const Versions& versions, unsigned spill_bytes);

}  // namespace ffmafix::check
