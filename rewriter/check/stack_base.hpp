#pragma once

#include "rewriter/check/code.hpp"

namespace ffmafix::check {

/// The uniform register into which the rewrite's first instruction loads the top of the stack, if
/// the original uses neither that register nor any stack. Spills then lie below it, and R1 is data.
std::optional<isa::UniformReg> find_stack_base(const Code& original, const Code& rewritten);

}  // namespace ffmafix::check
