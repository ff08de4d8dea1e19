#include "wrapper/preload/locked_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <algorithm>

namespace ffmafix::preload {

bool may_write(std::uint64_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

LockedFile::LockedFile(const std::filesystem::path& path, mode_t mode)
    : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode)) {
  while (file_ && ::flock(file_.get(), LOCK_EX) != 0 && errno == EINTR) continue;
}

LockedFile::~LockedFile() {
  // Closing would not unlock it if another thread has forked meanwhile.
  if (file_) ::flock(file_.get(), LOCK_UN);
}

std::uint64_t LockedFile::size() const {
  return std::max<off_t>(::lseek(file_.get(), 0, SEEK_END), 0);
}

std::string LockedFile::read(std::uint64_t offset, std::size_t size) const {
  std::string text(size, '\0');
  text.resize(std::max<ssize_t>(::pread(file_.get(), text.data(), size, off_t(offset)), 0));
  return text;
}

bool LockedFile::write(std::uint64_t offset, std::string_view text) const {
  const bool allowed = may_write(offset + text.size());
  errno = allowed ? ENOSPC : EFBIG;  // a short write sets none
  return allowed &&
         ::pwrite(file_.get(), text.data(), text.size(), off_t(offset)) == ssize_t(text.size());
}

bool LockedFile::truncate(std::uint64_t size) const {
  return ::ftruncate(file_.get(), off_t(size)) == 0;
}

}  // namespace ffmafix::preload
