#pragma once

#include "rewriter/check/alignment.hpp"

namespace ffmafix::check {

/// Establishes that the rewrite is timed as safely as the original, which is taken to be right.
/// Original instructions keep their waits and come no closer to each other, also across deleted
/// ones. Inserted ones wait for their inputs, are waited for, and write no register that is in
/// flight or beyond the count.
Status check_hazards(const Versions& versions, const Alignment& alignment);

}  // namespace ffmafix::check
