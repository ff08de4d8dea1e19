#include "rewriter/device_file.hpp"

namespace ffmafix {

Result<DeviceFile> open_device_file(const std::string& path, ImageKind kind) {
  FFMAFIX_TRY(MappedFile mapping, MappedFile::open(path));
  Result<std::vector<Image>> images = find_images(mapping.bytes());
  if (!images) return in_file(images.error(), path);
  std::erase_if(*images, [&](const Image& image) { return image.kind != kind; });
  if (images->empty()) {
    return in_file({kind == ImageKind::ptx ? "it holds no PTX" : "it holds no cubin",
                    "`ffmafix audit` lists what it holds"},
                   path);
  }
  return DeviceFile{path, std::move(mapping), std::move(*images)};
}

}  // namespace ffmafix
