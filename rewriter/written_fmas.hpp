#pragma once

#include "rewriter/analysis/sensitivity.hpp"
#include "rewriter/translate.hpp"

namespace ffmafix {

/// `marked` was assembled from the PTX of `stock`, with each written FMA rounding towards zero.
/// `cubin` is `stock` or an edit of it. If a function has marks and its FFMAs do not line up with
/// those of `marked`, all of them count as written.
Result<WrittenFmas::Offsets> locate_written_fmas(ByteView cubin, ByteView stock, ByteView marked);

/// Adds to `sensitive` the FMAs that the programmer wrote in this function and that have to
/// round once, and counts the written ones in the report.
void add_written_fmas(const ir::Function& function, const WrittenFmas& written,
                      analysis::Sensitivity& sensitive, KernelReport& report);

}  // namespace ffmafix
