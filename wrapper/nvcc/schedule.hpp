#pragma once

#include <functional>
#include <vector>

#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

/// For each step, the earlier steps that have to end before it starts.
using Prerequisites = std::vector<std::vector<std::size_t>>;

/// Lets sources, and the architectures of one source, proceed side by side. A step whose files we
/// cannot see waits for all before it, and all after it wait for it.
Prerequisites prerequisites_of(const std::vector<Step>& steps);

/// Calls `run` for each step, from up to `threads` threads, the earliest ready step first. Once a
/// call returns false, no other is started.
void run_in_order(const Prerequisites& prerequisites, unsigned threads,
                  const std::function<bool(std::size_t)>& run);

}  // namespace ffmafix::nvcc
