#pragma once

#include <vector>

#include "wrapper/probe/advice.hpp"

namespace ffmafix::probe {

/// Measures each visible card, in about a second. One older than sm_70 gets rates of 0.
Result<std::vector<Measurement>> measure_cards();

}  // namespace ffmafix::probe
