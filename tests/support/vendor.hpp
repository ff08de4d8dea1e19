#pragma once

#include <filesystem>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::test {

/// Whether FFMAFIX_TEST_FULL=1 asks for whole sweeps instead of the samples that CI runs.
bool full_sweep();

/// The user's copy of one of the toolkit's libraries, such as "cublas".
Result<std::filesystem::path> vendor_library(std::string_view name);

/// Every sm_80 and sm_90 cubin of cuBLAS, cuRAND and cuSPARSE, extracted into `cache_folder()`
/// on first use.
Result<std::vector<std::filesystem::path>> all_vendor_cubins();

/// A fixed sample of them, of at most `bytes` in all; in a full sweep, every one.
Result<std::vector<std::filesystem::path>> vendor_cubins(std::uintmax_t bytes);

}  // namespace ffmafix::test
