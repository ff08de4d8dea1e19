#pragma once

#include <set>

#include "rewriter/ir/function.hpp"

/// From CUDA 13.4 on, ptxas does not schedule unoptimised code: every instruction drains instead.
namespace ffmafix::backend {

/// Whether a freshly lifted function is such code. In other code only a few control and tensor
/// instructions drain, and the passes leave those as they are.
bool is_unscheduled(const ir::Function& function);

/// Makes the new instructions of such a function drain too. Then they are timed exactly as ptxas's
/// own, on the targets on which we could not measure what a drain waits for too.
void drain_new_code(ir::Function& function);

/// Earlier toolkits drain only tensor instructions. Call this before any is replaced.
std::set<ir::Origin> find_draining_products(const ir::Function& function);

/// Where one of those has been replaced, all new code since the instruction before it drains.
void drain_replacements(ir::Function& function, const std::set<ir::Origin>& sites);

}  // namespace ffmafix::backend
