#pragma once

#include "rewriter/container/fatbin.hpp"

namespace ffmafix::container {

/// `file` with some of the images that `find_images` gave replaced, removed or added to. A hidden
/// image may not be edited, and a fatbin that has to stay in place must still fit. The result
/// points into both arguments.
Result<Rope> rebuild(ByteView file, const Edits& edits);

}  // namespace ffmafix::container
