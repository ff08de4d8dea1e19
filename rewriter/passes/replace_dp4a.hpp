#pragma once

#include "rewriter/ir/function.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::passes {

/// Replaces each IDP.4A by two PRMT, which widen one operand's bytes, and two IDP.2A, with the same
/// bits. Within a block, an operand that repeats is widened once for as long as registers allow.
Status replace_dp4a(ir::Function& function);

}  // namespace ffmafix::passes
