#pragma once

#include <vector>

#include "rewriter/check/check.hpp"
#include "rewriter/policy/policy.hpp"

namespace ffmafix {

struct Verification {
  unsigned cubins = 0;
  unsigned compiled = 0;  ///< cubins that were made from PTX, and so have no original
  check::Summary summary;
  /// The first of each cubin that fails the check, and of each file an image that is not readable.
  std::vector<Error> findings;
};

/// Runs the independent check on each cubin of a file and the one at its place in the rewrite.
/// With a `mode` the rewrite must also keep what that promises.
/// Fails, with the file named, only if a file cannot be read or holds no cubin.
Result<Verification> verify_files(const std::string& original, const std::string& rewritten,
                                  std::optional<Mode> mode = std::nullopt);

}  // namespace ffmafix
