// A stand-in for cuBLAS and cuBLASLt, which prints the calls that it accepts.

#include "cublas.hpp"

#include <cstdio>

extern "C" {

int cublasGemmEx(void*, int, int, int m, int, int, const void* alpha, const void*, int a_type, int,
                 const void*, int, int, const void* beta, void*, int, int ldc, int compute,
                 int algorithm) {
  constexpr int kHalf = 64, kPedantic = 69, kNotSupported = 15;
  if (compute == kPedantic && m == kOnlyTensorKernels) return kNotSupported;
  std::printf("type %d ldc %d compute %d algorithm %d", a_type, ldc, compute, algorithm);
  if (compute != kHalf)
    std::printf(" alpha %g beta %g", *static_cast<const float*>(alpha),
                *static_cast<const float*>(beta));
  std::puts("");
  return 0;
}

int cublasHgemm(void*, int, int, int, int, int, const void*, const void*, int, const void*, int,
                const void*, void*, int ldc) {
  std::printf("half ldc %d\n", ldc);
  return 0;
}

int cublasGetPointerMode_v2(void* handle, int* mode) {
  *mode = handle != nullptr ? 1 : 0;
  return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*,
                                   std::uint64_t* preference, int wanted, void*, int* count) {
  constexpr std::uint64_t kHmma = 2;
  *count = wanted != kOnlyTensorKernels || (*preference & kHmma) != 0 ? 1 : 0;
  if (*count != 0) std::puts((*preference & kHmma) != 0 ? "tensor" : "plain");
  return 0;
}

int cublasLtMatmulPreferenceGetAttribute(const std::uint64_t* preference, int,
                                         std::uint64_t* mask) {
  *mask = *preference;
  return 0;
}

int cublasLtMatmulPreferenceSetAttribute(std::uint64_t* preference, int,
                                         const std::uint64_t* mask) {
  *preference = *mask;
  return 0;
}
}
