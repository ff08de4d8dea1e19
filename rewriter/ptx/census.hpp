#pragma once

#include <vector>

#include "rewriter/ptx/module.hpp"
#include "rewriter/rules/registry.hpp"

namespace ffmafix::ptx {

/// The operations in one function from which the driver would make an instruction that a rule
/// replaces. A called function has a census of its own.
struct Census {
  std::string_view function;
  RuleCounts direct;      ///< those that the rule's row lists
  unsigned expanded = 0;  ///< divisions, reciprocals and roots that become sequences with FFMA
  /// An upper bound on the products and sums that may be fused, since they name no rounding.
  unsigned contractible = 0;

  RuleCounts total() const;
};

std::vector<Census> take_census(const Module& module);

}  // namespace ffmafix::ptx
