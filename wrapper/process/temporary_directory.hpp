#pragma once

#include <filesystem>
#include <utility>

#include "rewriter/support/error.hpp"

namespace ffmafix::process {

/// A private folder under TMPDIR, removed with all that it holds.
class TemporaryDirectory {
 public:
  static Result<TemporaryDirectory> create();

  TemporaryDirectory(TemporaryDirectory&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryDirectory& operator=(TemporaryDirectory&&) = delete;
  ~TemporaryDirectory();

  /// Absolute.
  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryDirectory(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace ffmafix::process
