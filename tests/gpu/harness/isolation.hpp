#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::test {

/// Calls `work` with each index below `count`, in order, in a child process. A call that throws,
/// crashes, faults on the GPU or outlasts `limit` gives an error, and a new child takes the rest.
/// What `work` changes stays in the child.
std::vector<Result<std::string>> run_isolated(std::size_t count, std::chrono::seconds limit,
                                              const std::function<std::string(std::size_t)>& work);

/// How plain data travels from the child.
template <class T>
std::string to_text(const T& value) {
  Bytes bytes;
  append(bytes, value);
  return std::string(as_text(bytes));
}
template <class T>
T from_text(std::string_view text) {
  return load<T>(as_bytes(text), 0).value();
}

}  // namespace ffmafix::test
