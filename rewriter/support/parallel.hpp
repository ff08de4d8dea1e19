#pragma once

#include <cstddef>
#include <functional>

#include "rewriter/support/error.hpp"

namespace ffmafix {

/// The cores on which this process may run.
unsigned usable_cores();

/// Calls `work` with each index below `count`, in ascending order of start, on the calling thread
/// and at most `threads - 1` others. Stops at a failure and returns that of the lowest index, so
/// the result does not depend on the threads.
Status for_each_index(std::size_t count, unsigned threads,
                      const std::function<Status(std::size_t)>& work);

}  // namespace ffmafix
