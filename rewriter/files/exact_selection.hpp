#pragma once

#include "rewriter/policy/policy.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix {

/// What the patterns for exact kernels come to in a whole file.
struct ExactSelection {
  /// For Policy::exact_functions: those that are reached from unit to unit, as in an archive.
  std::set<std::string> functions;
  /// A program also holds the units of its linked code. These callers cannot leave the file.
  std::set<std::string> linked_pointer_callers;
  std::vector<std::string> unmatched_patterns;
};

/// Leaves out what it cannot read: the rewrite reports that.
ExactSelection select_exact_functions(ByteView file, const Policy& policy);

}  // namespace ffmafix
