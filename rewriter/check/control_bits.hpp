#pragma once

#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// Establishes for one block that each instruction's control bits are legal, that original ones
/// keep their scoreboards, and that no reuse flag hands on a value that has been overwritten.
Status check_control_bits(const Versions& versions, const Trace& trace);

}  // namespace ffmafix::check
