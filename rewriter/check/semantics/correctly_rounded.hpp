#pragma once

#include "rewriter/check/semantics/semantics.hpp"

/// Short code that has an FFMA's bits only because of where the operands come from.
namespace ffmafix::check {

/// As a function of the operands of an FCHK in the block, where that passes them.
std::optional<Acceptance> is_same_quotient(const Site& site, Memo& memo);

/// As a function of the argument of a MUFU.RCP or MUFU.RSQ, where the branch before lets it pass.
std::optional<Acceptance> is_same_refinement(const Site& site, Memo& memo);

/// For operands that are literals or, one of them, saturated.
std::optional<Acceptance> is_same_on_unit_interval(const Site& site, Memo& memo);

}  // namespace ffmafix::check
