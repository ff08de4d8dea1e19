#pragma once

#include "rewriter/check/semantics/semantics.hpp"

/// Code that comes close to an FFMA of the math library. These bound its error at the site; that
/// the function then keeps its mode's promise is shown by the sweeps.
namespace ffmafix::check {

/// Within 2^-22 of the result plus 2^-32 of the product, for operands of moderate size.
std::optional<Acceptance> has_long_product(const Site& site, Memo& memo);

/// x + x*p as x*(1 + p), which errs no more than a split.
std::optional<Acceptance> is_factored(const Site& site, Memo& memo);

/// As a function of a factor alone, within 2^-22 of the result or of 1, for all floats.
std::optional<Acceptance> is_close_exponent(const Site& site, Memo& memo);

/// As a function of an angle that the block compares with a limit, and below that limit: within
/// 2^-22 of the result plus 2^-64 of the angle.
std::optional<Acceptance> is_close_reduced_angle(const Site& site, Memo& memo);

}  // namespace ffmafix::check
