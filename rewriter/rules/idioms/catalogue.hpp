#pragma once

#include "rewriter/rules/idioms/pattern.hpp"

namespace ffmafix::rules {

/// The code that nvcc writes for division, roots and the FP32 math library, in pieces.
/// Where two give one FFMA a form, the earlier is tried first.
std::span<const Pattern> catalogue();

/// Whether a literal belongs to lgammaf or to a Bessel function J or Y. Near their zeros the last
/// bits of the logarithm and the sine that they contain decide the result.
bool marks_ill_conditioned_function(std::uint32_t magnitude);

}  // namespace ffmafix::rules
