#pragma once

#include <functional>

#include "rewriter/container/images.hpp"
#include "rewriter/container/mapped_file.hpp"
#include "rewriter/policy/policy.hpp"

// The walk over the device code of any file:
//
//   FFMAFIX_TRY(const MappedFile file, MappedFile::open(path));
//   FFMAFIX_TRY(const std::vector<Image> images, find_images(file.bytes()));
//   for (const Image& image : images) ... unpack(image.payload) ...

namespace ffmafix {

using container::find_images;
using container::Image;
using container::ImageKind;
using container::is_jit_source;
using container::MappedFile;
using container::Reach;
using container::unpack;

/// Whether a card that `policy` cares for could run code of this kind and architecture. An `sm` of
/// 0 stands for an architecture that is not known.
bool concerns(const Policy& policy, ImageKind kind, unsigned sm);

/// `pass` unless the image concerns the policy; `refuse` only for a cubin of a known architecture.
Treatment treatment_of(const Policy& policy, const Image& image);

/// Names the image in an error, with its architecture if it shares a fatbin.
Failure in_image(Error error, const Image& image);

/// "libk.a(k.o(fatbin 1))"
std::string full_name(std::string_view file, std::string_view location);

/// Hears how many bytes of images are done, and of how many. Calls do not overlap.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

/// Works on the image with this index, and may use that many threads for it.
using ImageWork = std::function<Status(std::size_t index, unsigned threads)>;

/// Calls `work` for each image, on all cores, but with few large images at a time so
/// that memory stays bounded. Stops at a failure, and returns that of the first image that failed.
Status for_each_image(const std::vector<Image>& images, const ImageWork& work,
                      const Progress& progress = {});

}  // namespace ffmafix
