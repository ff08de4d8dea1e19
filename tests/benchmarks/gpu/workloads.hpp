#pragma once

/// The kernels of workloads.cu, and how they are launched.
namespace ffmafix::test {

inline constexpr const char* kWorkloadSource = "tests/benchmarks/gpu/workloads.cu";

struct Workload {
  const char* kernel;
  unsigned blocks;
  int n;
  bool has_explicit_fmas = false;  ///< written ones or the library's, which -fmad=false leaves in
};

inline constexpr Workload kWorkloads[] = {
    {"gemm_8x8", 256, 2048},    {"gemm_16x8", 128, 2048},      {"polynomial", 8192, 256},
    {"n_body", 2048, 2048},     {"fir_filter", 4096, 1024},    {"gemm_fmaf", 256, 2048, true},
    {"sliding_fir", 2048, 512}, {"division", 8192, 128, true}, {"exponential", 8192, 256, true},
    {"sine", 8192, 128, true},  {"softmax", 2048, 512, true},  {"inverse_erf", 8192, 128, true},
};
inline constexpr unsigned kThreads = 256;

}  // namespace ffmafix::test
