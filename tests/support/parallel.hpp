#pragma once

#include <cstddef>
#include <functional>

namespace ffmafix::test {

/// Calls `work` with each index below `count`, on all cores. An exception reaches the caller.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace ffmafix::test
