#pragma once

#include "rewriter/files/audit.hpp"
#include "rewriter/files/rewrite_report.hpp"

namespace ffmafix {

/// A whole file after rewriting. It points into the original.
struct Rewrite {
  container::Edits edits;
  container::Rope contents;
  Report report;
  /// PTX and Tile IR beside a rewritten cubin go, since the driver could bring FFMA back from them.
  std::size_t dropped_ptx = 0;
  std::size_t dropped_tile_ir = 0;
  /// The findings in code that could not be reached.
  std::vector<ImageAudit> left;
};

/// Rewrites the cubins in any file that `find_images` reads, on all cores. A file with nothing to
/// rewrite keeps its bytes. `name` is for the report and for errors.
Result<Rewrite> rewrite_file(ByteView file, std::string_view name, const Policy& policy,
                             const Progress& progress = {});

}  // namespace ffmafix
