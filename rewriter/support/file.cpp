#include "rewriter/support/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <list>
#include <random>
#include <system_error>

#include <fmt/core.h>

#include "rewriter/support/file_metadata.hpp"

namespace ffmafix {
namespace fs = std::filesystem;
namespace {

Failure system_failure(const fs::path& path, std::string_view action, int code) {
  const std::string reason = std::generic_category().message(code);
  return in_file(fail(fmt::format("cannot {} it: {}", action, reason)).value(), path.string());
}

/// Returns 0 or an errno value.
int write_all(int descriptor, ByteView contents) {
  int code = 0;
  while (code == 0 && !contents.empty()) {
    const ssize_t count = ::write(descriptor, contents.data(), contents.size());
    if (count >= 0) {
      contents = contents.subspan(count);
    } else if (errno != EINTR) {
      code = errno;
    }
  }
  return code;
}

int write_all(int descriptor, std::span<const ByteView> parts) {
  int code = 0;
  for (std::size_t i = 0; code == 0 && i < parts.size(); ++i)
    code = write_all(descriptor, parts[i]);
  return code;
}

int close_after(int descriptor, int code) {
  return ::close(descriptor) != 0 && code == 0 ? errno : code;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Like /proc/self/fd/1, which stands for an open file and not for that file's name.
bool names_descriptor(const fs::path& path) {
  struct statfs system {};
  return ::statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// Where the symbolic links at `path` lead, be there a file or not. A loop ends in a link.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code not_a_link;
  for (int links = 0; links < kMaxLinks && !names_descriptor(path); ++links) {
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

int write_stream(const fs::path& path, std::span<const ByteView> parts) {
  const fs::path target = follow_links(path);
  std::error_code ignored;
  // Opening one of our own descriptors again would not share its position.
  if (fs::is_symlink(target, ignored) &&
      fs::equivalent(folder_of(target), "/proc/self/fd", ignored)) {
    return write_all(std::atoi(target.filename().c_str()), parts);
  }
  const int append = fs::is_regular_file(target, ignored) ? O_APPEND : 0;
  const int descriptor = ::open(target.c_str(), O_WRONLY | O_CLOEXEC | append);
  return descriptor < 0 ? errno : close_after(descriptor, write_all(descriptor, parts));
}

/// A file's new contents under a temporary name, which goes unless it is committed.
class Replacement {
 public:
  explicit Replacement(const OutputFile& file) : file_(file), target_(follow_links(file.path)) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  Status write() { return status_of(write_temporary()); }

  Status commit() {
    if (::rename(temporary_.c_str(), target_.c_str()) != 0) return status_of(errno);
    temporary_.clear();
    return {};
  }

 private:
  Status status_of(int code) const {
    return code == 0 ? Status() : system_failure(file_.path, "write", code);
  }

  int write_temporary() {
    // We follow no link that the kernel would not: a loop, or another user's link in /tmp.
    struct stat status {};
    if (::stat(file_.path.c_str(), &status) != 0 && errno != ENOENT) return errno;
    if (S_ISDIR(status.st_mode)) return EISDIR;
    std::optional<FileMetadata> old = read_metadata(target_);
    if (old && file_.permissions) old = with_mode(*old, mode_t(*file_.permissions));

    std::random_device random;
    const fs::path name =
        target_.parent_path() / fmt::format(".ffmafix-{:08x}{:08x}.tmp", random(), random());
    const mode_t mode = old || file_.permissions ? 0600 : 0666;
    const int descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0) return errno;
    temporary_ = name;
    int code = write_all(descriptor, file_.parts);
    if (code == 0 && old) {
      code = apply_metadata(descriptor, *old);
    } else if (code == 0 && file_.permissions) {
      code = ::fchmod(descriptor, mode_t(*file_.permissions)) == 0 ? 0 : errno;
    }
    return close_after(descriptor, code);
  }

  const OutputFile& file_;
  fs::path target_, temporary_;
};

}  // namespace

Result<Bytes> read_file(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return system_failure(path, "read", errno);
  Bytes contents;
  struct stat status {};
  if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    contents.reserve(status.st_size);
  }
  std::array<std::uint8_t, 1 << 16> buffer{};
  int code = 0;
  while (code == 0) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count > 0) {
      append_bytes(contents, ByteView(buffer).first(count));
    } else if (errno != EINTR) {
      code = errno;
    }
  }
  ::close(descriptor);
  if (code != 0) return system_failure(path, "read", code);
  return contents;
}

bool is_stream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing) || names_descriptor(follow_links(path));
}

Status write_file(const fs::path& path, ByteView contents, std::optional<fs::perms> permissions) {
  const OutputFile file{path, {&contents, 1}, permissions};
  return write_files({&file, 1});
}

Status write_files(std::span<const OutputFile> files) {
  std::list<Replacement> replacements;
  std::vector<const OutputFile*> streams;
  for (const OutputFile& file : files) {
    if (is_stream(file.path)) {
      streams.push_back(&file);
    } else {
      FFMAFIX_CHECK(replacements.emplace_back(file).write());
    }
  }
  for (const OutputFile* stream : streams) {
    const int code = write_stream(stream->path, stream->parts);
    if (code != 0) return system_failure(stream->path, "write", code);
  }
  for (Replacement& replacement : replacements) FFMAFIX_CHECK(replacement.commit());
  return {};
}

}  // namespace ffmafix
