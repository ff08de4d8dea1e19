#pragma once

#include "rewriter/cubin/elf.hpp"
#include "rewriter/policy.hpp"
#include "rewriter/shortfalls.hpp"

namespace ffmafix {

/// The functions of a cubin that the policy names as exact, and all that they can call. Adds to
/// `shortfalls` the calls that leave the cubin.
Result<std::set<std::string>> find_exact_functions(const cubin::Cubin& cubin, const Policy& policy,
                                                   Shortfalls& shortfalls);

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
