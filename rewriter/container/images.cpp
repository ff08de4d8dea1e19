#include "rewriter/container/images.hpp"

#include <fmt/core.h>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/container/host_file.hpp"
#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

using Images = std::vector<Image>;

void add_fatbin(Images& images, const Fatbin& fatbin, const std::string& location, Reach reach,
                bool relocatable = false, bool in_linked_file = false) {
  for (const FatbinEntry& entry : fatbin.entries) {
    images.push_back({location, entry.kind, entry.sm, entry.architecture(), reach, fatbin.bytes,
                      entry.payload, relocatable, relocatable && in_linked_file, entry.options()});
  }
}

std::string position_of(ByteView file, ByteView part) {
  return fmt::format("offset {:#x}", offset_in(file, part));
}

void add_loose(Images& images, ByteView file, const std::vector<LooseImage>& loose) {
  for (const LooseImage& image : loose) {
    images.push_back({.location = position_of(file, image.payload.stored),
                      .kind = image.kind,
                      .reach = Reach::hidden,
                      .payload = image.payload});
  }
}

Images whole_file(ByteView file, ImageKind kind) {
  return {{.kind = kind, .payload = {file, Compression::none, file.size()}}};
}

Result<Images> fatbin_images(ByteView file) {
  FFMAFIX_TRY(const std::vector<Fatbin> fatbins, read_fatbins(file));
  Images images;
  for (std::size_t i = 0; i < fatbins.size(); ++i) {
    const std::string location = fatbins.size() == 1 ? "" : fmt::format("fatbin {}", i + 1);
    add_fatbin(images, fatbins[i], location, Reach::free);
    if (images.size() > kMaxImages) return over_limit("images", kMaxImages);
  }
  return images;
}

Result<Images> host_images(ByteView file) {
  FFMAFIX_TRY(const HostFile host, read_host_file(file));
  Images images;
  for (std::size_t i = 0; i < host.fatbins.size(); ++i) {
    const HostFatbin& held = host.fatbins[i];
    const bool relocatable =
        held.movable && host.elf.sections[*held.section].name == kRelocatableFatbinSection;
    add_fatbin(images, held.fatbin, fmt::format("fatbin {}", i + 1),
               held.movable ? Reach::free : Reach::in_place, relocatable,
               host.elf.header.e_type != ET_REL);
    if (images.size() > kMaxImages) return over_limit("images", kMaxImages);
  }
  add_loose(images, file, host.loose);
  return images;
}

Failure foreign_file(ByteView file) {
  if (file.empty()) return fail("the file is empty", "build or copy it again");
  if (as_text(file).starts_with("architecture {sm_")) {
    return fail("this is a text cubin for G80 or GT200, which no supported card runs",
                "compile it with CUDA 12 or later");
  }
  return fail(
      "this is not a cubin, PTX, Tile IR, fatbin, object, archive, shared library or executable");
}

Result<Images> images_of(ByteView file, unsigned depth);

Result<Images> archive_images(ByteView file, unsigned depth) {
  if (depth == kMaxNesting) return over_limit("archives inside each other", kMaxNesting);
  FFMAFIX_TRY(const std::vector<Member> members, read_archive(file));
  Images images;
  for (const Member& member : members) {
    if (member.is_table) continue;
    auto inner = images_of(member.contents, depth + 1);
    if (!inner) return in_file(inner.error(), member.name);
    constexpr std::size_t kShownNameLength = 255;
    const std::string_view name = member.name.substr(0, kShownNameLength);
    for (Image& image : *inner) {
      image.location =
          image.location.empty() ? std::string(name) : fmt::format("{}({})", name, image.location);
      images.push_back(std::move(image));
    }
    if (images.size() > kMaxImages) return over_limit("images", kMaxImages);
  }
  return images;
}

Result<Images> images_of(ByteView file, unsigned depth) {
  switch (format_of(file)) {
    case Format::cubin: return whole_file(file, ImageKind::cubin);
    case Format::ptx: return whole_file(file, ImageKind::ptx);
    case Format::tile_ir: return whole_file(file, ImageKind::tile_ir);
    case Format::fatbin: return fatbin_images(file);
    case Format::host_elf: return host_images(file);
    case Format::archive: return archive_images(file, depth);
    case Format::foreign: break;
  }
  return depth == 0 ? foreign_file(file) : find_images_in_foreign_file(file);
}

}  // namespace

Result<std::vector<Image>> find_images_in_foreign_file(ByteView file) {
  Sightings found;
  FFMAFIX_CHECK(scan(file, found));
  if (as_text(file).find("__cudaRegister") != std::string_view::npos) {
    found.loose.push_back({ImageKind::unknown, {file.first(0)}});
  }
  Images images;
  for (const Fatbin& fatbin : found.fatbins) {
    add_fatbin(images, fatbin, position_of(file, fatbin.bytes), Reach::hidden);
  }
  add_loose(images, file, found.loose);
  return images;
}

Result<std::vector<Image>> find_images(ByteView file) {
  FFMAFIX_TRY(Images images, images_of(file, 0));
  const std::uint64_t limit = max_unpacked_total(file.size());
  std::uint64_t total = 0;
  for (const Image& image : images) {
    if (image.kind != ImageKind::cubin && !is_jit_source(image.kind)) continue;
    if (image.payload.size > limit - total) {
      return over_limit("MiB of unpacked code for a file of its size", limit / kMebibyte);
    }
    total += image.payload.size;
  }
  return images;
}

}  // namespace ffmafix::container
