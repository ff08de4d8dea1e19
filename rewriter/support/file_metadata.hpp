#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ffmafix {

/// What a file loses when another is renamed over it.
struct FileMetadata {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  /// Extended attributes by name. They include capabilities and access control lists.
  std::map<std::string, std::string> attributes;
};

/// Nothing unless `path` leads to a regular file.
std::optional<FileMetadata> read_metadata(const std::filesystem::path& path);

/// `metadata` with another mode, and without the privileges that were granted to the old contents.
FileMetadata with_mode(FileMetadata metadata, mode_t mode);

/// Gives an open file as much of `metadata` as the user may set. A set-ID bit goes if its owner or
/// group does. Returns 0, or the errno value with which setting the mode failed.
int apply_metadata(int descriptor, const FileMetadata& metadata);

/// Names what `after` lacks of `before`: "owner", "group", "mode" or an attribute.
std::vector<std::string> lost_metadata(const FileMetadata& before, const FileMetadata& after);

}  // namespace ffmafix
