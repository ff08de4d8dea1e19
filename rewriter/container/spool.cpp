#include "rewriter/container/spool.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {

Spool::~Spool() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool Spool::make_room(std::uint64_t bytes) {
  constexpr std::uint64_t kWindowSize = 64 * kMebibyte;
  const Window last = windows_.empty() ? Window{} : windows_.back();
  if (bytes <= last.size - last.used) return true;
  if (descriptor_ < 0) descriptor_ = ::open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ < 0) return false;
  const std::uint64_t offset = last.offset + last.size, size = align_up(bytes, kWindowSize);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, off_t(offset));
  if (start == MAP_FAILED) return false;
  const auto unmap = [size](std::uint8_t* window) { ::munmap(window, size); };
  windows_.push_back({{static_cast<std::uint8_t*>(start), unmap}, offset, size});
  return true;
}

Held Spool::hold(Packed packed) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t size = packed.stored.size();
  if (size <= heap_left_ || !make_room(size)) {
    heap_left_ -= std::min(size, heap_left_);
    return Held::of(std::move(packed));
  }
  Window& window = windows_.back();
  if (::pwrite(descriptor_, packed.stored.data(), size, off_t(window.offset + window.used)) !=
      ssize_t(size)) {
    return Held::of(std::move(packed));
  }
  const ByteView stored(window.start.get() + window.used, size);
  window.used += size;
  return {{stored, packed.compression, packed.size}, window.start};
}

void Spool::release_pages() {
  const std::lock_guard lock(mutex_);
  for (const Window& window : windows_) ::madvise(window.start.get(), window.size, MADV_DONTNEED);
}

}  // namespace ffmafix::container
