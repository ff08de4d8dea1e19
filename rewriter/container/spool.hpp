#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

#include "rewriter/container/compression.hpp"

namespace ffmafix::container {

/// Holds finished images until their file is written: the first few on the heap, and the rest in a
/// nameless file. Where that cannot be made or grown, all stay on the heap. Threads may share it.
class Spool {
 public:
  /// An empty `folder` stands for the heap alone.
  explicit Spool(std::filesystem::path folder, std::uint64_t heap_bytes = 32 << 20)
      : folder_(std::move(folder)), heap_left_(heap_bytes) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  /// The result may outlive the spool.
  Held hold(Packed packed);

  /// Takes the pages that were read out of the process's memory. They return when they are read.
  void release_pages();

 private:
  /// A mapped part of the file, which is filled from its start.
  struct Window {
    std::shared_ptr<std::uint8_t> start;
    std::uint64_t offset = 0, size = 0, used = 0;
  };

  bool make_room(std::uint64_t bytes);

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::uint64_t heap_left_;
  int descriptor_ = -1;
  std::vector<Window> windows_;
};

}  // namespace ffmafix::container
