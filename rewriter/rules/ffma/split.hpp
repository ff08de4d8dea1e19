#pragma once

#include "rewriter/rules/ffma/fma.hpp"

namespace ffmafix::rules {

/// Rounds the product, and then the sum.
Value split(Fragment& f, const Fma& fma);

/// Whether that gives FFMA's bits for all operands.
bool split_is_exact(const Fma& fma);

}  // namespace ffmafix::rules
