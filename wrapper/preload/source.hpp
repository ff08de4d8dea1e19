#pragma once

#include <string>

#include "rewriter/files/device_code.hpp"

namespace ffmafix::preload {

/// What a program hands to the driver.
struct Source {
  ByteView bytes;  ///< a cubin, a fatbin, PTX or Tile IR
  /// The relocatable fatbins of a device link, which the driver links if `bytes` has no fit.
  std::vector<ByteView> link_inputs;
};

/// No load call takes a length, so it comes from the image's own headers, or from its final NUL.
Result<Source> source_at(const void* image);

/// The file that is mapped at `image`, else "code made at run time".
std::string origin_of(const void* image);

}  // namespace ffmafix::preload
