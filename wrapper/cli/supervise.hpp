#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::cli {

/// Whether a program exits past the C library, as static ones and those written in Go do. No
/// preloaded library can then change its exit status.
bool exits_unseen(const std::filesystem::path& program);

class Observer {
 public:
  virtual ~Observer() = default;
  /// The child has run for another `interval`.
  virtual void after(std::chrono::milliseconds interval) = 0;
  /// The child has exited or was killed.
  virtual void at_end() = 0;
};

/// Runs the command as a child that stands in for us: it gets the signals that are sent to us, we
/// stop and die as it does, and it dies with us. Closes all our descriptors but standard error.
/// Returns its exit status.
Result<int> supervise(const std::vector<std::string>& words, Observer* observer = nullptr);

}  // namespace ffmafix::cli
