#include "rewriter/container/limits.hpp"

#include <fmt/core.h>

namespace ffmafix::container {

Failure damaged(std::string_view thing, std::string_view what) {
  return fail(fmt::format("the {} is cut short or damaged: {}", thing, what),
              "build or copy the file again");
}

Failure over_limit(std::string_view what, std::uint64_t limit) {
  return fail(fmt::format("it exceeds the limit of {} {}", limit, what),
              "if the file is not damaged, build it in smaller parts");
}

}  // namespace ffmafix::container
