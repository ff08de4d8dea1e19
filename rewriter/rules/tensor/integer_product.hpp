#pragma once

#include "rewriter/isa/matrix.hpp"
#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {

/// Writes a whole fragment with an IMMA's bits, of dot products that the plan allows.
void multiply_integers(Fragment& f, const isa::MatrixProduct& product, const Plan& plan);

}  // namespace ffmafix::rules
