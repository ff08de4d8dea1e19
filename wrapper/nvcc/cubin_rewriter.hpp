#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "rewriter/files/rewrite_report.hpp"
#include "rewriter/policy/settings.hpp"
#include "wrapper/nvcc/options.hpp"
#include "wrapper/nvcc/substitute.hpp"

namespace ffmafix::nvcc {

/// A cubin that the user edited.
struct Substitute {
  std::string file;
  Bytes cubin;
  Interface interface;
};

/// Reads the files of the setting `substitute`, before a step can overwrite one.
Result<std::vector<Substitute>> read_substitutes(const Settings& settings);

/// The error for a substitute that stands for no cubin of the build.
Failure unused_substitute(const Substitute& substitute);

/// Carries out the rewrite steps of one plan. Threads may call `rewrite` at once.
class CubinRewriter {
 public:
  /// The last of `step_count` rewrites fails if a substitute is still unused, so that no output is
  /// made without it. A count of 0 turns that check off.
  CubinRewriter(Policy policy, WrittenFma written_fma, std::vector<Substitute> substitutes,
                std::size_t step_count);

  /// `files` are a cubin and the name for its rewrite, or its substitute's. The cubin's marked copy
  /// may precede them.
  Result<ReportedCubin> rewrite(std::span<const std::string> files);

  /// Once, however many architectures the build has.
  void warn(const Error& warning);

 private:
  void warn_of(const CubinReport& report, const std::string& file);

  /// Null if `generated` has none.
  Result<const Substitute*> substitute_for(ByteView generated);

  Policy policy_;
  WrittenFma written_fma_;
  std::vector<Substitute> substitutes_;
  std::vector<bool> used_;
  std::size_t steps_left_;
  std::set<std::string> warned_;
  std::mutex mutex_;
};

}  // namespace ffmafix::nvcc
