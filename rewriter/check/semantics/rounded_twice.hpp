#pragma once

#include "rewriter/check/semantics/semantics.hpp"

namespace ffmafix::check {

/// An FMUL and an FADD with the operands, signs and modes of an FFMA.
std::optional<Acceptance> is_split(const Site& site, Memo& memo);

}  // namespace ffmafix::check
