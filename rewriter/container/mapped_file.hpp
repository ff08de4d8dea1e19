#pragma once

#include <filesystem>
#include <memory>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::container {

/// A file's bytes, mapped so that they take no heap. A pipe is read instead.
class MappedFile {
 public:
  static Result<MappedFile> open(const std::filesystem::path& path);

  /// Valid while this object or a copy of it lives.
  ByteView bytes() const { return bytes_; }

  /// Takes the pages that were read out of the process's memory. They return when they are read.
  void release_pages() const;

 private:
  MappedFile(ByteView bytes, std::shared_ptr<const void> owner, bool is_mapped)
      : bytes_(bytes), owner_(std::move(owner)), is_mapped_(is_mapped) {}

  ByteView bytes_;
  std::shared_ptr<const void> owner_;
  bool is_mapped_;
};

}  // namespace ffmafix::container
