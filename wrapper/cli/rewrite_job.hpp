#pragma once

#include <filesystem>
#include <memory>
#include <thread>

#include "rewriter/files/exact_selection.hpp"
#include "rewriter/files/rewrite.hpp"

namespace ffmafix::cli {

/// The rewrite of one file, with all that its result points into. While it lives, a thread keeps
/// the pages of the original and of the finished cubins from piling up in memory.
class RewriteJob {
 public:
  /// Shows its progress on a terminal. `name` is for messages. Finished cubins wait in a nameless
  /// file in `spool_folder`.
  static Result<std::unique_ptr<RewriteJob>> run(const std::filesystem::path& input,
                                                 const std::string& name, Policy policy,
                                                 PtxCompiler& compiler,
                                                 const std::filesystem::path& spool_folder);

  Rewrite result;
  ExactSelection exact;

 private:
  RewriteJob(MappedFile file, const std::filesystem::path& spool_folder);

  MappedFile file_;
  container::Spool spool_;
  std::jthread releaser_;
};

}  // namespace ffmafix::cli
