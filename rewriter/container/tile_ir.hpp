#pragma once

#include "rewriter/support/bytes.hpp"

// Tile IR is the bytecode of CUDA Tile kernels. We read its sections, but not its operations.

namespace ffmafix::container {

inline constexpr std::string_view kTileIrSignature{"\x7fTileIR\0", 8};

struct TileIr {
  ByteView bytes;
  bool has_code = false;
};

/// The module at the start of `bytes`, which may go on after it; nothing if it is not whole.
std::optional<TileIr> leading_tile_ir(ByteView bytes);

/// Whether a version of Tile IR follows the signature, which compilers also hold as a mere
/// constant.
bool has_tile_ir_version(ByteView bytes);

}  // namespace ffmafix::container
