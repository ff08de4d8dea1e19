#pragma once

#include "rewriter/rules/fragment/plan.hpp"
#include "rewriter/rules/idioms/region.hpp"

namespace ffmafix::rules {

Fidelity fidelity_of(Form form);

/// Plans the cheap form of each region. docs/accuracy.md has the arguments.
void replace_idioms(Plan& plan, std::span<const Region> regions);

}  // namespace ffmafix::rules
