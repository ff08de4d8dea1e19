#pragma once

#include <cstdint>

/// The part of cuBLAS and cuBLASLt that the stand-in has. A preference is just its mask.
extern "C" {

int cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void* alpha, const void* a, int a_type, int lda, const void* b, int b_type,
                 int ldb, const void* beta, void* c, int c_type, int ldc, int compute,
                 int algorithm);

int cublasHgemm(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
                void* c, int ldc);

int cublasLtMatmulAlgoGetHeuristic(void* handle, void* operation, void* a, void* b, void* c,
                                   void* d, std::uint64_t* preference, int wanted,
                                   void* suggestions, int* count);
}

/// The stand-in has only tensor kernels for products with this many rows, or suggestions.
inline constexpr int kOnlyTensorKernels = 7;
