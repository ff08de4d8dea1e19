#pragma once

#include <vector>

#include "rewriter/ptx/module.hpp"

namespace ffmafix::ptx {

/// The operations in one function from which the driver would make FFMA or DP4A. A called function
/// has a census of its own.
struct Census {
  std::string_view function;
  unsigned fused = 0;     ///< `fma` and `mad` in single precision
  unsigned expanded = 0;  ///< divisions, reciprocals and roots that become sequences with FFMA
  /// An upper bound on the products and sums that may be fused, since they name no rounding.
  unsigned contractible = 0;
  unsigned dp4a = 0;

  unsigned ffma_sources() const { return fused + expanded + contractible; }
};

std::vector<Census> take_census(const Module& module);

}  // namespace ffmafix::ptx
