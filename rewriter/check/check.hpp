#pragma once

#include "rewriter/check/promise.hpp"
#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::check {

/// What stands in the place of the reachable FFMAs and DP4As of the functions that changed.
struct Summary {
  unsigned functions = 0;
  unsigned split = 0;  ///< an FMUL and an FADD
  unsigned exact = 0;  ///< other code, with FFMA's bits
  unsigned dot_products = 0;
  unsigned kept = 0;  ///< FFMAs

  Summary& operator+=(const Summary& other);
};

/// Establishes from two cubins alone that `rewritten` does what `original` does, apart from the
/// second rounding of a split FFMA where `promises` allow it; docs/verify.md says how. An error
/// names the kernel and the offset in the original. Safe to call from several threads at once.
Result<Summary> verify(ByteView original, ByteView rewritten, unsigned threads = 1,
                       const Promises& promises = {});

/// The first step of `verify`, for every function of a cubin: whether we understand its timing.
Status check_timing(ByteView cubin);

}  // namespace ffmafix::check
