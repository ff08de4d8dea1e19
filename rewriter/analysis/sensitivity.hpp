#pragma once

#include <span>

#include "rewriter/ir/function.hpp"

namespace ffmafix::analysis {

/// Why an FFMA needs its single rounding, by its origin. Reasons are fixed identifiers, which
/// docs/accuracy.md lists. An FFMA without an entry is ordinary arithmetic.
using Sensitivity = std::map<ir::Origin, std::string_view>;

/// Decides from dataflow alone, in a freshly lifted function. In doubt it says "sensitive".
/// `in_idioms` is sorted. Those FFMAs, such as the residual of a division, are right for any
/// argument, so they ask nothing of the FFMAs before them.
Sensitivity find_sensitive_ffmas(const ir::Function& function,
                                 std::span<const ir::Origin> in_idioms = {});

}  // namespace ffmafix::analysis
