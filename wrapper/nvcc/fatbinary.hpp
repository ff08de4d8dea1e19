#pragma once

#include <string>
#include <vector>

#include "rewriter/files/device_code.hpp"
#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

struct ImageFile {
  ImageKind kind = ImageKind::cubin;
  std::string target;  ///< "80"
  std::string file;
};

/// A fatbinary step, taken apart.
struct Fatbinary {
  Words before;  ///< the words before its first image
  std::vector<ImageFile> images;
  Words after;

  std::vector<std::string> targets_of(ImageKind kind) const;
};

/// Refuses a step that embeds anything but cubins, PTX, Tile IR and LTO IR, or that may hide what
/// it embeds.
Result<Fatbinary> read_fatbinary(const Step& step);

Step make_fatbinary(const Fatbinary& fatbinary);

/// The error for a step whose device code we cannot follow.
Failure unaccounted(std::string_view what);

}  // namespace ffmafix::nvcc
