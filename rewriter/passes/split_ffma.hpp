#pragma once

#include "rewriter/passes/selection.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::passes {

/// Replaces each selected FFMA by an FMUL and an FADD, and schedules them. The product goes to the
/// destination, else a dead register, else a new one that keeps every block size launchable, else
/// a spilled one. Fails only if there is none of these.
Status split_ffma(ir::Function& function, const Selection& selected);

}  // namespace ffmafix::passes
