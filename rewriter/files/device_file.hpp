#pragma once

#include "rewriter/files/device_code.hpp"

namespace ffmafix {

/// A file's images of one kind. Rewriting keeps the order of cubins, so two files pair by index.
struct DeviceFile {
  std::string path;
  MappedFile mapping;
  std::vector<Image> images;
  /// Its images of an unknown kind, any of which may hold code of that kind.
  std::vector<Image> unread;
  std::vector<Image> ptx;

  /// The error for one of those.
  Error unread_error(const Image& image) const;
};

/// Takes from `rewritten` the cubins that were compiled from the PTX of `original`, so that the
/// rest pair by index. Returns how many they were.
std::size_t remove_compiled_cubins(DeviceFile& rewritten, const DeviceFile& original);

/// `kind` is a cubin or PTX. Fails, with the file named, if it holds no such image.
Result<DeviceFile> open_device_file(const std::string& path, ImageKind kind);

}  // namespace ffmafix
