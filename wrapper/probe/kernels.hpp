#pragma once

#include <string>

#include "rewriter/rules/registry.hpp"

namespace ffmafix::probe {

/// The name of the kernel `(u64 results, u32 rounds, b32 a, b32 b)` that repeats the operation.
std::string kernel_of(const Benchmark& benchmark);

/// In each thread.
inline constexpr unsigned kOperationsPerRound = 256;

/// `check_ffma(u64 triples)` replaces the first float of each thread's triple by a * b + c.
inline constexpr const char* kCheckKernel = "check_ffma";

/// One module with all of the kernels, which the driver compiles for any card from sm_70 on.
std::string kernels_ptx();

}  // namespace ffmafix::probe
