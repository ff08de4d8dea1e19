#include "tests/support/parallel.hpp"

#include "rewriter/support/parallel.hpp"

namespace ffmafix::test {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  static_cast<void>(for_each_index(count, usable_cores(), [&](std::size_t index) {
    work(index);
    return Status{};
  }));
}

}  // namespace ffmafix::test
