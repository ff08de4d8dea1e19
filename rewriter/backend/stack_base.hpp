#pragma once

#include "rewriter/backend/sites.hpp"

namespace ffmafix::backend {

/// Compiled kernels start by loading R1 from c[0x0][0x28]; hand-assembled ones use it for data.
bool has_stack_pointer(const ir::Function& function, const Sites& sites);

/// For a kernel without a stack pointer: a uniform register that can hold the top of its stack.
/// Nothing on sm_70, which has none, or if other code might use that stack.
std::optional<isa::UniformReg> choose_stack_base(const ir::Function& function);

/// Makes the kernel start by loading `base`.
void load_stack_base(ir::Function& function, isa::UniformReg base);

}  // namespace ffmafix::backend
