#pragma once

#include <stdexcept>

#include "rewriter/support/error.hpp"

namespace ffmafix::test {

/// The value of a step that has to work. Otherwise the test fails with the error's text.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(describe(result.error()));
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace ffmafix::test
