#include "rewriter/container/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rewriter/container/limits.hpp"
#include "rewriter/support/file.hpp"

namespace ffmafix::container {
namespace {

/// Empty if the file cannot be mapped, for whatever reason.
ByteView map_whole(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  struct stat status {};
  void* start = ::fstat(descriptor, &status) != 0
                    ? MAP_FAILED
                    : ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  ::close(descriptor);
  if (start == MAP_FAILED) return {};
  return {static_cast<const std::uint8_t*>(start), std::size_t(status.st_size)};
}

}  // namespace

Result<MappedFile> MappedFile::open(const std::filesystem::path& path) {
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
    return in_file(fail("this is a device, not a file").value(), path.string());
  }
  if (exists && S_ISREG(status.st_mode)) {
    if (std::uint64_t(status.st_size) > kMaxFileSize) {
      return in_file(over_limit("MiB for a file", kMaxFileSize / kMebibyte).value(), path.string());
    }
    if (const ByteView bytes = map_whole(path); !bytes.empty()) {
      const auto unmap = [size = bytes.size()](const void* start) {
        ::munmap(const_cast<void*>(start), size);
      };
      return MappedFile(bytes, std::shared_ptr<const void>(bytes.data(), unmap), true);
    }
  }
  FFMAFIX_TRY(Bytes contents, read_file(path));
  const auto owner = std::make_shared<const Bytes>(std::move(contents));
  return MappedFile(*owner, owner, false);
}

void MappedFile::release_pages() const {
  if (is_mapped_) ::madvise(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace ffmafix::container
