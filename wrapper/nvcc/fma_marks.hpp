#pragma once

#include <string>
#include <string_view>

#include "rewriter/support/error.hpp"

/// Neither PTX nor SASS tells a written FMA from a contraction or from the math library's. So a
/// marked copy of the unit is compiled on the side, in which the written ones round towards zero.
/// The compilers treat both roundings alike, so the copy differs in just those instructions.
namespace ffmafix::nvcc {

/// How a preprocessed source may write an FP32 FMA, outside the headers of C, C++ and CUDA.
struct FmaMentions {
  bool calls = false;
  bool inline_ptx = false;
};

FmaMentions find_fma_mentions(std::string_view source);

/// The preprocessed source, with its calls marked.
std::string mark_calls(std::string_view source);

/// Whether the PTX may hold an FP32 FMA that rounds to nearest.
bool may_hold_fma(std::string_view ptx);

/// `ptx` with the marks of `twin`, which is from the marked source, and with marks on its inline
/// FMAs if `inline_ptx`. Where the twin has no such function, or other FMAs in it, all are marked.
Result<std::string> mark_ptx(std::string_view ptx, std::string_view twin, bool inline_ptx);

}  // namespace ffmafix::nvcc
