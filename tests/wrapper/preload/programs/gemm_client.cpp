// gemm_client CALL ROWS: makes one call to the stand-in cuBLAS, on the first card.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "cublas.hpp"

extern "C" int cuCtxPushCurrent_v2(std::uintptr_t context);

int main(int /*count*/, char** words) {
  const std::string_view call = words[1];
  const int m = std::atoi(words[2]);
  cuCtxPushCurrent_v2(1);
  const float alpha = 1.5F, beta = -2;
  const std::uint16_t half_alpha = 0x3e00, half_beta = 0xc000;
  constexpr int kFloat = 0, kHalf = 2, kSumsInFloat = 68, kTensorAlgorithm = 99;
  if (call == "tf32") return std::puts(std::getenv("NVIDIA_TF32_OVERRIDE") ? "off" : "on") < 0;
  if (call == "light") {
    std::uint64_t mask = ~0ULL;
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic({}, {}, {}, {}, {}, {}, &mask, m, {}, &count);
    return count == 1 && mask == ~0ULL ? 0 : 1;
  }
  if (call == "half" || call == "half-on-device") {
    void* handle = call == "half" ? nullptr : words;
    return cublasHgemm(handle, 0, 0, m, 1, 1, &half_alpha, {}, 3, {}, 4, &half_beta, {}, 5);
  }
  auto* gemm = &cublasGemmEx;
  if (call == "dlsym")
    gemm = reinterpret_cast<decltype(gemm)>(
        dlsym(dlopen("libcublas.so.13", RTLD_NOW), "cublasGemmEx"));
  const int type = call == "float" ? kFloat : kHalf;
  return gemm({}, 0, 0, m, 1, 1, &alpha, {}, type, 3, {}, type, 4, &beta, {}, type, 5, kSumsInFloat,
              kTensorAlgorithm);
}
