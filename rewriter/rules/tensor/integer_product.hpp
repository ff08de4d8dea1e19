#pragma once

#include "rewriter/isa/matrix.hpp"
#include "rewriter/rules/fragment/fragment.hpp"

namespace ffmafix::rules {

/// Writes a whole fragment with an IMMA's bits, of DP4As or else of what replaces those.
void multiply_integers(Fragment& f, const isa::MatrixProduct& product, bool avoids_dp4a);

}  // namespace ffmafix::rules
