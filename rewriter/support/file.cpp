#include "rewriter/support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include <fmt/core.h>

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

int write_and_close(int descriptor, std::span<const ByteView> parts) {
  int code = 0;
  for (std::size_t i = 0; code == 0 && i < parts.size(); ++i)
    code = write_all(descriptor, parts[i]);
  return ::close(descriptor) != 0 && code == 0 ? errno : code;
}

int replace_file(const fs::path& path, std::span<const ByteView> parts,
                 std::optional<fs::perms> permissions) {
  std::random_device random;
  const fs::path temporary =
      path.parent_path() / fmt::format(".ffmafix-{:08x}{:08x}.tmp", random(), random());
  const mode_t mode = permissions ? 0600 : 0666;
  const int descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return errno;
  int code = write_and_close(descriptor, parts);
  if (code == 0 && permissions && ::chmod(temporary.c_str(), mode_t(*permissions)) != 0) {
    code = errno;
  }
  if (code == 0 && ::rename(temporary.c_str(), path.c_str()) != 0) code = errno;
  if (code != 0) ::unlink(temporary.c_str());
  return code;
}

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

Status write_file(const fs::path& path, ByteView contents, std::optional<fs::perms> permissions) {
  return write_file(path, std::span(&contents, 1), permissions);
}

Status write_file(const fs::path& path, std::span<const ByteView> parts,
                  std::optional<fs::perms> permissions) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  int code = 0;
  if (!fs::exists(status)) {
    code = replace_file(path, parts, permissions);
  } else if (fs::is_regular_file(status)) {
    const fs::path resolved = fs::canonical(path, missing);
    code = missing ? missing.value()
                   : replace_file(resolved, parts, permissions.value_or(status.permissions()));
  } else {
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    code = descriptor < 0 ? errno : write_and_close(descriptor, parts);
  }
  if (code != 0) return system_failure(path, "write", code);
  return {};
}

}  // namespace ffmafix
