#pragma once

#include "rewriter/check/semantics/memo.hpp"
#include "rewriter/check/semantics/site.hpp"

/// Each runs the rewrite's value on whole warps of samples, and compares it with a plain loop over
/// the matrices as the PTX manual lays them out.
namespace ffmafix::check {

/// With an IMMA's bits.
std::optional<Acceptance> is_integer_product(const Site& site, Memo& memo);

/// Within the error bound of an FP32 sum of an HMMA's exact products and its addend, with one more
/// rounding for an FP16 result, and with the same infinities and NaN.
std::optional<Acceptance> is_float_product(const Site& site, Memo& memo);

}  // namespace ffmafix::check
