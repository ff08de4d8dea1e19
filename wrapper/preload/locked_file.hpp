#pragma once

#include <filesystem>
#include <string>

#include "wrapper/process/descriptor.hpp"

namespace ffmafix::preload {

/// Whether a file may grow to this size. Writing past `ulimit -f` would end the program.
bool may_write(std::uint64_t bytes);

/// A small file that threads and processes update in turn. A call that fails leaves errno set.
class LockedFile {
 public:
  /// Creates the file if need be, and waits for its lock.
  LockedFile(const std::filesystem::path& path, mode_t mode);
  ~LockedFile();

  explicit operator bool() const { return bool(file_); }

  std::uint64_t size() const;
  /// Shorter than `size` if the file ends before.
  std::string read(std::uint64_t offset, std::size_t size) const;
  bool write(std::uint64_t offset, std::string_view text) const;
  bool truncate(std::uint64_t size) const;

 private:
  process::Descriptor file_;
};

}  // namespace ffmafix::preload
