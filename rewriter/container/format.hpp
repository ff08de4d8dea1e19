#pragma once

#include "rewriter/support/bytes.hpp"

namespace ffmafix::container {

enum class Format { cubin, fatbin, ptx, tile_ir, host_elf, archive, foreign };

/// Tells by its first bytes what a file is.
Format format_of(ByteView bytes);

}  // namespace ffmafix::container
