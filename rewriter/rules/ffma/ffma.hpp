#pragma once

#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {

/// Plans each FFMA that is not covered yet: a split, or code with the same bits, as the mode has
/// it. Mode `throttled` leaves a sensitive one where that is faster on a throttled card.
void replace_ffmas(Plan& plan);

}  // namespace ffmafix::rules
