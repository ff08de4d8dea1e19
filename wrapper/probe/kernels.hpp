#pragma once

#include <string>

#include "rewriter/rules/registry.hpp"

namespace ffmafix::probe {

/// The name of the kernel `(u64 results, u32 rounds, b32 a, b32 b)` that repeats the operation.
std::string kernel_of(const Benchmark& benchmark);

/// In each thread.
inline constexpr unsigned kOperationsPerRound = 256;

/// Like the kernel of the rule `ffma`'s replacement, with one FFMA after every so many pairs. These
/// take as long as a throttled FFMA, so they can just hide it.
inline constexpr const char* kMixedKernel = "rate_mixed";
inline constexpr unsigned kPairsPerMixedFfma = 16;

/// `(u64 results, b32 first)` store MUFU's result for the float with the bits first + thread.
inline constexpr const char* kReciprocalKernel = "mufu_rcp";
inline constexpr const char* kReciprocalRootKernel = "mufu_rsqrt";

/// `check_ffma(u64 triples)` replaces the first float of each thread's triple by a * b + c.
inline constexpr const char* kCheckKernel = "check_ffma";

/// One module with all of the kernels, which the driver compiles for any card from sm_70 on.
std::string kernels_ptx();

}  // namespace ffmafix::probe
