#pragma once

#include "rewriter/check/semantics/semantics.hpp"

/// Both values are computed for some thousands of hard operands, with each vote going both ways,
/// and must have the same bits. Neither may depend on a MUFU, whose bits we do not know.
namespace ffmafix::check {

/// As functions of the operands of the site's instruction.
std::optional<Acceptance> has_same_bits_as_instruction(const Site& site, Memo& memo);

/// As functions of the original's values that the rewrite reads. The region may hold no FP32 or
/// FP64 FMA: a second rounding shows only on operands that are made for it.
std::optional<Acceptance> has_same_bits_as_region(const Site& site, Memo& memo);

}  // namespace ffmafix::check
