#include "rewriter/support/file_metadata.hpp"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";
constexpr const char* kCapabilities = "security.capability";
constexpr mode_t kSetUser = S_ISUID, kSetGroup = S_ISGID;

/// These are digests of the old contents.
bool is_signature(std::string_view name) {
  return name == "security.ima" || name == "security.evm";
}

std::map<std::string, std::string> read_attributes(const char* path) {
  std::string buffer(std::max(XATTR_LIST_MAX, XATTR_SIZE_MAX), '\0');
  const ssize_t length = ::listxattr(path, buffer.data(), buffer.size());
  std::map<std::string, std::string> attributes;
  if (length <= 0) return attributes;
  for (const std::string& name : split(buffer.substr(0, length - 1), '\0')) {
    const ssize_t size = ::getxattr(path, name.c_str(), buffer.data(), buffer.size());
    if (size >= 0 && !is_signature(name)) attributes[name] = buffer.substr(0, size);
  }
  return attributes;
}

}  // namespace

std::optional<FileMetadata> read_metadata(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileMetadata{status.st_uid, status.st_gid, status.st_mode & ALLPERMS,
                      read_attributes(path.c_str())};
}

FileMetadata with_mode(FileMetadata metadata, mode_t mode) {
  metadata.mode = mode;
  if (metadata.owner != ::geteuid()) metadata.mode &= ~kSetUser;
  if (metadata.group != ::getegid()) metadata.mode &= ~kSetGroup;
  metadata.attributes.erase(kCapabilities);
  return metadata;
}

int apply_metadata(int descriptor, const FileMetadata& metadata) {
  // A change of owner clears set-ID bits and capabilities, so it comes first.
  mode_t mode = metadata.mode;
  if (::fchown(descriptor, -1, metadata.group) != 0) mode &= ~kSetGroup;
  if (::fchown(descriptor, metadata.owner, -1) != 0) mode &= ~kSetUser;
  // The folder's default list may have been inherited.
  ::fremovexattr(descriptor, kAccessList);
  // "user." goes before "system.", whose access list may make the file read-only.
  for (auto it = metadata.attributes.rbegin(); it != metadata.attributes.rend(); ++it) {
    ::fsetxattr(descriptor, it->first.c_str(), it->second.data(), it->second.size(), 0);
  }
  return ::fchmod(descriptor, mode) == 0 ? 0 : errno;
}

std::vector<std::string> lost_metadata(const FileMetadata& before, const FileMetadata& after) {
  std::vector<std::string> lost;
  if (before.owner != after.owner) lost.emplace_back("owner");
  if (before.group != after.group) lost.emplace_back("group");
  if (before.mode != after.mode) lost.emplace_back("mode");
  for (const auto& [name, value] : before.attributes) {
    const auto found = after.attributes.find(name);
    if (found == after.attributes.end() || found->second != value) lost.push_back(name);
  }
  return lost;
}

}  // namespace ffmafix
