#pragma once

#include <filesystem>

#include "wrapper/nvcc/arguments.hpp"
#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

/// The setting `nvcc`, else the first nvcc on PATH that is not we or a compiler cache, else the one
/// under CUDA_HOME or CUDA_PATH, else the one that pip installed beside us.
Result<std::filesystem::path> find_nvcc(const Settings& settings);

struct DryRun {
  Plan plan;
  int code = 0;     ///< nvcc's; if it is not 0, the plan is incomplete
  std::string out;  ///< the answer to a query, such as --version
};

/// Asks nvcc what it would do, with its temporary files in `scratch`.
Result<DryRun> dry_run(const std::filesystem::path& nvcc, const Arguments& arguments,
                       const std::filesystem::path& scratch);

}  // namespace ffmafix::nvcc
