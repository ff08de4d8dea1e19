#pragma once

#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {

/// Plans for each IDP.4A two PRMT, which widen one operand's bytes, and two IDP.2A, with the same
/// bits. It widens the operand that the most of its neighbours can share.
void replace_dp4as(Plan& plan);

}  // namespace ffmafix::rules
