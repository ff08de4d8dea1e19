#pragma once

#include "rewriter/support/bytes.hpp"

namespace ffmafix::fuzz {

/// Feeds any bytes to one reader and to what follows it. Tells whether they were accepted, and
/// aborts if a promise about accepted input is broken.
using Target = bool (*)(ByteView input);

/// The target for "cubin", "fatbin", "archive", "host", "ptx" or "launch"; else null.
Target target_named(std::string_view name);

}  // namespace ffmafix::fuzz
