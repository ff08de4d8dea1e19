#pragma once

#include "rewriter/ir/function.hpp"

namespace ffmafix::analysis {

/// Register counts that a function may grow to.
struct RegisterLimits {
  /// Keeps as many warps resident as now.
  unsigned free_of_cost = 0;
  /// Keeps every block size that the kernel can be launched with, and the user's own cap.
  unsigned largest = 0;

  /// That many more than `free_of_cost`, in whole units of allocation, as far as is allowed.
  unsigned with_more(unsigned registers) const;
};

/// How many warps each of an SM's four partitions holds of a kernel with `count` registers.
unsigned resident_warps(isa::Arch arch, unsigned count);

/// A function other than a kernel cannot grow, and neither can a kernel that sets its own count.
RegisterLimits register_limits(const ir::Function& function);

}  // namespace ffmafix::analysis
