#include "rewriter/files/device_file.hpp"

#include "rewriter/files/selection.hpp"

namespace ffmafix {

Error DeviceFile::unread_error(const Image& image) const {
  const Error error{"it holds device code in a form that ffmafix cannot read",
                    "`ffmafix audit` lists what it holds"};
  return in_file(in_image(error, image).value(), path).value();
}

std::size_t remove_compiled_cubins(DeviceFile& rewritten, const DeviceFile& original) {
  std::map<std::string_view, std::vector<Image>> fatbins;
  for (const auto* images : {&original.images, &original.ptx}) {
    for (const Image& image : *images) fatbins[image.location].push_back(image);
  }
  return std::erase_if(rewritten.images, [&](const Image& cubin) {
    const auto fatbin = fatbins.find(cubin.location);
    return cubin.kind == ImageKind::cubin && fatbin != fatbins.end() &&
           best_cubins(fatbin->second, cubin.sm).empty() &&
           best_ptx(fatbin->second, cubin.sm) != nullptr;
  });
}

Result<DeviceFile> open_device_file(const std::string& path, ImageKind kind) {
  FFMAFIX_TRY(MappedFile mapping, MappedFile::open(path));
  Result<std::vector<Image>> images = find_images(mapping.bytes());
  if (!images) return in_file(images.error(), path);
  std::vector<Image> unread = *images;
  std::erase_if(unread, [](const Image& image) { return image.kind != ImageKind::unknown; });
  std::vector<Image> ptx = *images;
  std::erase_if(ptx, [](const Image& image) { return image.kind != ImageKind::ptx; });
  std::erase_if(*images, [&](const Image& image) { return image.kind != kind; });
  if (images->empty()) {
    return in_file({kind == ImageKind::ptx ? "it holds no PTX" : "it holds no cubin",
                    "`ffmafix audit` lists what it holds"},
                   path);
  }
  return DeviceFile{path, std::move(mapping), std::move(*images), std::move(unread),
                    std::move(ptx)};
}

}  // namespace ffmafix
