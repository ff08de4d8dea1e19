#pragma once

#include <set>

#include "rewriter/ir/function.hpp"

namespace ffmafix::analysis {

/// Those of the `written` FFMAs that form a sum of products or a polynomial with one another, so
/// that a second rounding only adds to the errors that the chain has anyway. Copies of one
/// computation are all links, or none is.
std::set<ir::Origin> find_links(const ir::Function& function, const std::set<ir::Origin>& written);

}  // namespace ffmafix::analysis
