#pragma once

#include "rewriter/passes/selection.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::passes {

/// Whether a plain split of this FFMA gives the same bits for all operands.
bool split_is_exact(const ir::Instruction& ffma);

/// Replaces each selected FFMA by code with the same bits. A few are written in place; many share
/// subroutines. Takes dead registers, then new ones that keep every block size launchable, then
/// spills. Runs last, since its branches would keep the other passes from scheduling.
Status make_ffma_exact(ir::Function& function, const Selection& selected);

}  // namespace ffmafix::passes
