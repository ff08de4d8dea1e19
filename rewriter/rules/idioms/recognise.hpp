#pragma once

#include "rewriter/rules/fragment/mode.hpp"
#include "rewriter/rules/idioms/region.hpp"

namespace ffmafix::rules {

/// The idioms of a freshly lifted function whose cheap forms `mode` allows, in the order of the
/// code. No instruction is in two of them.
std::vector<Region> recognise_idioms(const ir::Function& function, Mode mode);

}  // namespace ffmafix::rules
