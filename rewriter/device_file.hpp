#pragma once

#include "rewriter/device_code.hpp"

namespace ffmafix {

/// A file's images of one kind. Rewriting keeps the order of cubins, so two files pair by index.
struct DeviceFile {
  std::string path;
  MappedFile mapping;
  std::vector<Image> images;
};

/// `kind` is a cubin or PTX. Fails, with the file named, if it holds no such image.
Result<DeviceFile> open_device_file(const std::string& path, ImageKind kind);

}  // namespace ffmafix
