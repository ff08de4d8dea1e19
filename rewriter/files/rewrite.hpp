#pragma once

#include "rewriter/container/spool.hpp"
#include "rewriter/files/audit.hpp"
#include "rewriter/files/rewrite_report.hpp"
#include "rewriter/files/stand_ins.hpp"

namespace ffmafix {

/// A whole file after rewriting. It points into the original.
struct Rewrite {
  container::Edits edits;
  container::Rope contents;
  Report report;
  std::size_t compiled = 0;  ///< the cubins that were made from PTX
  /// With no card named, PTX and Tile IR go once cubins stand in for them.
  std::size_t dropped_ptx = 0;
  std::size_t dropped_tile_ir = 0;
  /// The cards that needed those, as `stranded_cards` gives them.
  std::set<unsigned> stranded;
  /// Unsupported architectures, for `note_on_passed`.
  std::set<unsigned> passed;
  /// The named cards for which a file with device code has none.
  std::set<unsigned> without_code;
  /// The first reason for which PTX was not compiled.
  std::optional<Error> uncompiled;
  /// The findings in code that could not be reached.
  std::vector<ImageAudit> left;
};

/// What a rewrite works with.
struct RewriteTools {
  PtxCompiler& compiler;
  container::Spool& spool;
  Progress compiling, rewriting;
};

/// Rewrites the cubins in any file that `find_images` reads, and those that stand in for its PTX,
/// on all cores. A file with nothing to rewrite keeps its bytes. `name` is for the report and for
/// errors.
Result<Rewrite> rewrite_file(ByteView file, std::string_view name, const Policy& policy,
                             const RewriteTools& tools);

}  // namespace ffmafix
