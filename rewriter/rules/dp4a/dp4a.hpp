#pragma once

#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {

/// Plans for each IDP.4A two PRMT, which widen one operand's bytes, and two IDP.2A, with the same
/// bits. It widens the operand that the most of its neighbours can share.
void replace_dp4as(Plan& plan);

struct Signedness {
  bool a, b;
};

/// Two of a register's bytes, as 16 bits each.
Value widened_half(Fragment& f, Value bytes, bool is_signed, isa::Half half);
/// `addend` plus half of a DP4A, whose first operand is `widened`.
Value add_half_dot(Fragment& f, Signedness signedness, isa::Half half, Value widened, Value bytes,
                   Value addend);

}  // namespace ffmafix::rules
