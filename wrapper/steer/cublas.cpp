// cuBLAS's matrix products that can take tensor instructions. Each is first tried with pedantic
// FP32 sums, which rules those out, and else runs as the program asked.

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "wrapper/steer/library.hpp"

namespace ffmafix::steer {
namespace {

using Handle = void*;
using Stride = long long;

/// cudaDataType
enum class Type : int { f32 = 0, f16 = 2, bf16 = 14 };

/// cublasComputeType_t. Old callers give a Type.
enum class Compute : int {
  old_f32 = 0,
  old_f16 = 2,
  f16 = 64,
  f32 = 68,
  f32_pedantic = 69,
  f32_fast_f16 = 74,
  f32_fast_bf16 = 75,
  f32_fast_tf32 = 77,
};

constexpr int kDefaultAlgorithm = -1, kScalarsOnHost = 0;

float half_at(const void* address) {
  const std::uint16_t bits = *static_cast<const std::uint16_t*>(address);
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                          : exponent == 0 ? std::ldexp(float(fraction), -24)
                                          : std::ldexp(float(fraction + 1024), exponent - 25);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// `gemm(alpha, beta, compute, algorithm)` calls the library. Nothing if it has no such kernel, or
/// the product needs none; nothing has been launched then.
template <class Gemm>
std::optional<Status> try_steered(const Library& library, Handle handle, Type inputs,
                                  Compute compute, const void* alpha, const void* beta, Gemm gemm) {
  using enum Compute;
  const bool sums_in_half = compute == f16 || compute == old_f16;
  const bool has_half_inputs =
      (inputs == Type::f16 || inputs == Type::bf16) && (compute == f32 || compute == old_f32);
  const bool is_fast =
      compute == f32_fast_f16 || compute == f32_fast_bf16 || compute == f32_fast_tf32;
  if (!(sums_in_half || has_half_inputs || is_fast) || !is_wanted()) return std::nullopt;
  float wide_alpha = 0, wide_beta = 0;
  if (sums_in_half) {
    int pointer_mode = -1;
    library.call("cublasGetPointerMode_v2", handle, &pointer_mode);
    if (pointer_mode != kScalarsOnHost || alpha == nullptr || beta == nullptr) return std::nullopt;
    wide_alpha = half_at(std::exchange(alpha, &wide_alpha));
    wide_beta = half_at(std::exchange(beta, &wide_beta));
  }
  const Status status = gemm(alpha, beta, f32_pedantic, kDefaultAlgorithm);
  const bool has_no_kernel = status == Status::not_supported || status == Status::invalid_value ||
                             status == Status::not_initialised;
  return has_no_kernel ? std::nullopt : std::optional(status);
}

}  // namespace

// The families differ only in the parameters after each matrix, and in those at the end.
#define FFMAFIX_NOTHING(...)
#define FFMAFIX_ALSO(...) , __VA_ARGS__

#define FFMAFIX_PARAMETERS(Int, TYPED, STRIDED, BATCHED)                                    \
  Handle handle, int transpose_a, int transpose_b, Int m, Int n, Int k, const void *alpha,  \
      const void *a TYPED(Type a_type), Int lda STRIDED(Stride a_stride),                   \
      const void *b TYPED(Type b_type), Int ldb STRIDED(Stride b_stride), const void *beta, \
      void *c TYPED(Type c_type), Int ldc STRIDED(Stride c_stride) BATCHED(Int count)

#define FFMAFIX_ARGUMENTS(TYPED, STRIDED, BATCHED)                                          \
  handle, transpose_a, transpose_b, m, n, k, alpha, a TYPED(a_type), lda STRIDED(a_stride), \
      b TYPED(b_type), ldb STRIDED(b_stride), beta, c TYPED(c_type),                        \
      ldc STRIDED(c_stride) BATCHED(count)

#define FFMAFIX_TRY_STEERED(general, STRIDED, BATCHED)                                         \
  const Library library(__func__, __builtin_return_address(0));                                \
  const auto gemm = [&](const void* alpha, const void* beta, Compute compute, int algorithm) { \
    return library.call(#general, FFMAFIX_ARGUMENTS(FFMAFIX_ALSO, STRIDED, BATCHED), compute,  \
                        algorithm);                                                            \
  };                                                                                           \
  if (const auto status = try_steered(library, handle, a_type, compute, alpha, beta, gemm))    \
  return *status

/// `general` takes any types, and `half` is its short form for FP16.
#define FFMAFIX_STEER(general, half, Int, STRIDED, BATCHED)                                \
  Status general(FFMAFIX_PARAMETERS(Int, FFMAFIX_ALSO, STRIDED, BATCHED), Compute compute, \
                 int algorithm) {                                                          \
    FFMAFIX_TRY_STEERED(general, STRIDED, BATCHED);                                        \
    return gemm(alpha, beta, compute, algorithm);                                          \
  }                                                                                        \
  Status half(FFMAFIX_PARAMETERS(Int, FFMAFIX_NOTHING, STRIDED, BATCHED)) {                \
    const Type a_type = Type::f16, b_type = Type::f16, c_type = Type::f16;                 \
    const Compute compute = Compute::f16;                                                  \
    FFMAFIX_TRY_STEERED(general, STRIDED, BATCHED);                                        \
    return library.call(__func__, FFMAFIX_ARGUMENTS(FFMAFIX_NOTHING, STRIDED, BATCHED));   \
  }

/// `single` takes any types, and sums in FP32.
#define FFMAFIX_STEER_SINGLE(single, general, Int)                                          \
  Status single(FFMAFIX_PARAMETERS(Int, FFMAFIX_ALSO, FFMAFIX_NOTHING, FFMAFIX_NOTHING)) {  \
    const Compute compute = Compute::f32;                                                   \
    FFMAFIX_TRY_STEERED(general, FFMAFIX_NOTHING, FFMAFIX_NOTHING);                         \
    return library.call(__func__,                                                           \
                        FFMAFIX_ARGUMENTS(FFMAFIX_ALSO, FFMAFIX_NOTHING, FFMAFIX_NOTHING)); \
  }

extern "C" {
#pragma GCC visibility push(default)

FFMAFIX_STEER(cublasGemmEx, cublasHgemm, int, FFMAFIX_NOTHING, FFMAFIX_NOTHING)
FFMAFIX_STEER(cublasGemmEx_64, cublasHgemm_64, std::int64_t, FFMAFIX_NOTHING, FFMAFIX_NOTHING)
FFMAFIX_STEER(cublasGemmBatchedEx, cublasHgemmBatched, int, FFMAFIX_NOTHING, FFMAFIX_ALSO)
FFMAFIX_STEER(cublasGemmBatchedEx_64, cublasHgemmBatched_64, std::int64_t, FFMAFIX_NOTHING,
              FFMAFIX_ALSO)
FFMAFIX_STEER(cublasGemmStridedBatchedEx, cublasHgemmStridedBatched, int, FFMAFIX_ALSO,
              FFMAFIX_ALSO)
FFMAFIX_STEER(cublasGemmStridedBatchedEx_64, cublasHgemmStridedBatched_64, std::int64_t,
              FFMAFIX_ALSO, FFMAFIX_ALSO)
FFMAFIX_STEER_SINGLE(cublasSgemmEx, cublasGemmEx, int)
FFMAFIX_STEER_SINGLE(cublasSgemmEx_64, cublasGemmEx_64, std::int64_t)

#pragma GCC visibility pop
}  // extern "C"

}  // namespace ffmafix::steer
