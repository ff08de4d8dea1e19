#pragma once

#include <filesystem>
#include <optional>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix {

Result<Bytes> read_file(const std::filesystem::path& path);

/// Writes `path` whole or not at all, through a temporary file beside it. A symbolic link is
/// followed, and a device or a pipe is written in place. Without `permissions`, a file that exists
/// keeps its own and a new one gets the umask's.
Status write_file(const std::filesystem::path& path, ByteView contents,
                  std::optional<std::filesystem::perms> permissions = {});

/// The same, for contents that lie in several parts.
Status write_file(const std::filesystem::path& path, std::span<const ByteView> parts,
                  std::optional<std::filesystem::perms> permissions = {});

}  // namespace ffmafix
