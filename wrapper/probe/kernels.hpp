#pragma once

#include <array>
#include <string>
#include <string_view>

#include "wrapper/probe/advice.hpp"

namespace ffmafix::probe {

/// A kernel `NAME(u64 results, u32 rounds, b32 a, b32 b)` that repeats one operation.
struct RateKernel {
  const char* name;
  double Rates::*rate;
  /// PTX that computes the next `X` from the last, so that the compiler can fold nothing away.
  std::string_view operation;
};

inline constexpr auto kRateKernels = std::to_array<RateKernel>({
    {"rate_ffma", &Rates::ffma, "fma.rn.f32 X, X, %a, %b;"},
    // With a rounding named, the compiler may not fuse the two.
    {"rate_split", &Rates::split, "mul.rn.f32 X, X, %a; add.rn.f32 X, X, %b;"},
    {"rate_dp4a", &Rates::dp4a, "dp4a.s32.s32 X, X, %a, X;"},
    {"rate_dp2a", &Rates::dp2a, "dp2a.lo.s32.s32 X, X, %a, X;"},
});

/// In each thread.
inline constexpr unsigned kOperationsPerRound = 256;

/// `check_ffma(u64 triples)` replaces the first float of each thread's triple by a * b + c.
inline constexpr const char* kCheckKernel = "check_ffma";

/// One module with all of the kernels, which the driver compiles for any card from sm_70 on.
std::string kernels_ptx();

}  // namespace ffmafix::probe
