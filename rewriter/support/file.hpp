#pragma once

#include <filesystem>
#include <optional>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix {

Result<Bytes> read_file(const std::filesystem::path& path);

/// Whether `path` is a device, a pipe or the name of an open descriptor, such as /dev/stdout. A
/// stream is written where it stands, and is never replaced or removed.
bool is_stream(const std::filesystem::path& path);

/// Writes `path` whole or not at all, through a temporary file beside it, unless it is a stream. A
/// symbolic link is followed. A file that exists keeps its owner, group and extended attributes,
/// as far as the user may set them. Without `permissions` it also keeps its mode and capabilities,
/// and a new file gets the umask's mode.
Status write_file(const std::filesystem::path& path, ByteView contents,
                  std::optional<std::filesystem::perms> permissions = {});

struct OutputFile {
  std::filesystem::path path;
  std::span<const ByteView> parts;
  std::optional<std::filesystem::perms> permissions;
};

/// As `write_file`, but no file is replaced until all of them are written.
Status write_files(std::span<const OutputFile> files);

}  // namespace ffmafix
