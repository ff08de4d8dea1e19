#pragma once

#include <vector>

#include "rewriter/policy/settings.hpp"
#include "wrapper/probe/advice.hpp"

namespace ffmafix::probe {

/// Replaces `card=auto` by what the installed cards need. A build asks once for each file, so the
/// answer is remembered until the machine restarts, or its driver or visible cards change.
Result<Settings> with_measured_cards(Settings settings);

/// Measures now, and remembers the answer for `card=auto`.
Result<std::vector<Measurement>> measure_afresh();

}  // namespace ffmafix::probe
