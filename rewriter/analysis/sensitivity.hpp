#pragma once

#include "rewriter/ir/function.hpp"

namespace ffmafix::analysis {

/// Why an FFMA needs its single rounding, by its origin. Reasons are fixed identifiers, which
/// docs/accuracy.md lists. An FFMA without an entry is ordinary arithmetic.
using Sensitivity = std::map<ir::Origin, std::string_view>;

/// Decides from dataflow alone, in a freshly lifted function. In doubt it says "sensitive".
Sensitivity find_sensitive_ffmas(const ir::Function& function);

}  // namespace ffmafix::analysis
