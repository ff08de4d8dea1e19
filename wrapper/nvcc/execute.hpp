#pragma once

#include <string>
#include <vector>

#include "wrapper/nvcc/amend.hpp"
#include "wrapper/nvcc/cubin_rewriter.hpp"
#include "wrapper/process/interrupt.hpp"

namespace ffmafix::nvcc {

struct Executed {
  int code = 0;  ///< of the first step that failed
  std::vector<ReportedCubin> cubins;
};

/// Runs an amended plan as nvcc would, and prints each step's errors. It stops at the first failure
/// or at an interrupt, and then removes what an interrupted step had begun to write.
Executed execute(const std::vector<Step>& steps, const Request& request, CubinRewriter& rewriter,
                 const process::InterruptGuard& guard);

}  // namespace ffmafix::nvcc
