#pragma once

#include <string>
#include <vector>

#include "tests/support/compile.hpp"

namespace ffmafix::test {

/// How arguments are chosen, as in kernels/math_judges.cu.
enum class Draw { every_float, related, power, with_order, with_exponent };

/// What `safe` and `throttled` promise. `exact` always promises stock's bits.
enum class Promise { close, same_bits, nothing };

struct MathFunction {
  std::string name;
  std::string expression;  ///< of the floats x, y, z and w
  std::string reference;   ///< the same of doubles; empty if only bits are compared
  Draw draw = Draw::every_float;
  Promise promise = Promise::close;
};

/// Every single-precision function and intrinsic, and those of integers and doubles that use FFMA.
std::vector<MathFunction> math_functions();

/// The kernels `alone_NAME` and `inlined_NAME` for each function.
Source math_subjects(const std::vector<MathFunction>& functions);
/// The kernels `reference_NAME`, `draw_arguments` and `tally`.
Source math_judges(const std::vector<MathFunction>& functions);

}  // namespace ffmafix::test
