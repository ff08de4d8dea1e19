#pragma once

#include "rewriter/cubin/offset_map.hpp"
#include "rewriter/ir/function.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix::ir {

struct EmittedCode {
  Bytes bytes;
  cubin::OffsetMap map;
  unsigned registers_needed = 0;  ///< by this section's own code
  unsigned added_stack = 0;
};

/// Lays the blocks out and resolves every label. If a pinned subroutine moves, the section starts
/// with a landing area: a branch to the entry, and one to each subroutine at its old offset.
EmittedCode emit(const Function& function);

}  // namespace ffmafix::ir
