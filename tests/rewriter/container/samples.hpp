#pragma once

#include <random>

#include "rewriter/container/images.hpp"
#include "rewriter/container/rebuild.hpp"
#include "tests/support/must.hpp"

// The container layer never looks into an image, so noise can stand in for cubins.
namespace ffmafix::container {

inline Bytes noise(std::size_t size, unsigned seed = 1) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = random();
  return bytes;
}

inline Bytes fatbin_of(const Bytes& image) {
  const ListedCubin entry{80, false, image};
  return make_fatbin({&entry, 1});
}

inline std::vector<Bytes> contents_of_images(ByteView file) {
  std::vector<Bytes> contents;
  for (const Image& image : test::must(find_images(file))) {
    contents.push_back(test::must(unpack(image.payload)));
  }
  return contents;
}

/// `file` with its first images replaced.
inline Bytes with_images(ByteView file, const std::vector<Bytes>& contents,
                         Compression compression = Compression::none) {
  const std::vector<Image> images = test::must(find_images(file));
  Edits edits;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    edits[images.at(i).payload.id()].contents =
        Held::of(test::must(pack(contents[i], compression)));
  }
  return test::must(rebuild(file, edits)).flatten();
}

}  // namespace ffmafix::container
