#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/toolkit.hpp"

namespace ffmafix::test {

/// A kernel called `sample` that is mostly FFMA, so that it grows when it is rewritten.
Bytes sample_cubin(const Toolkit& toolkit, unsigned sm);
std::string sample_ptx(const Toolkit& toolkit, unsigned sm);

struct FatbinRecipe {
  std::vector<unsigned> cubins;
  std::optional<unsigned> ptx;
  std::string compression = "none";  ///< "speed" is LZ4 and "size" zstd
  std::vector<std::string> options;  ///< for fatbinary
};

/// That kernel, packed by the toolkit's `fatbinary`.
Bytes sample_fatbin(const Toolkit& toolkit, const FatbinRecipe& recipe);

/// The cubins that NVIDIA's own tool finds in a file, in its order.
std::vector<Bytes> cubins_by_cuobjdump(const Toolkit& toolkit, ByteView file);

/// C source that holds the files as nvcc holds fatbins, and has `print_NAME` write each one out
/// through its wrapper, as the runtime would find it.
std::string host_source(const std::string& name, const std::vector<std::filesystem::path>& fatbins);

}  // namespace ffmafix::test
