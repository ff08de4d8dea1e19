#pragma once

#include <vector>

#include "rewriter/container/fatbin.hpp"

namespace ffmafix::container {

/// An image that lies in a program's data, outside any fatbin.
struct LooseImage {
  ImageKind kind = ImageKind::unknown;
  Payload payload;
};

struct Sightings {
  std::vector<Fatbin> fatbins;
  std::vector<LooseImage> loose;
};

/// Searches arbitrary data for fatbins, cubins, PTX and Tile IR, plain or in zstd frames, and
/// appends them to `found` in order.
Status scan(ByteView data, Sightings& found);

}  // namespace ffmafix::container
