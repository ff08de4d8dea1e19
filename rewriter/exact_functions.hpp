#pragma once

#include "rewriter/cubin/elf.hpp"
#include "rewriter/policy/policy.hpp"
#include "rewriter/shortfalls.hpp"

namespace ffmafix {

/// The functions of a cubin that the policy names as exact, and all that they can call. Adds to
/// `shortfalls` the calls that leave the cubin.
Result<std::set<std::string>> find_exact_functions(const cubin::Cubin& cubin,
                                                   const CubinPolicy& policy,
                                                   Shortfalls& shortfalls);

}  // namespace ffmafix
