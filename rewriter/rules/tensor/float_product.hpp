#pragma once

#include "rewriter/isa/matrix.hpp"
#include "rewriter/rules/fragment/fragment.hpp"

namespace ffmafix::rules {

/// Writes a whole fragment that sums an HMMA's products in FP32, with FFMAs or else split ones.
/// Within FP32's range each product is exact, so both give the same bits.
void multiply_floats(Fragment& f, const isa::MatrixProduct& product, bool avoids_ffma);

}  // namespace ffmafix::rules
