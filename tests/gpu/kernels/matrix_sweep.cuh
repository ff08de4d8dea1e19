// MATRIX_KERNEL for sweeps: each warp multiplies one random fragment. Stock code records its
// results, and then the rewrite counts how many of its own differ from them.

#include <cuda_fp16.h>

#include "tests/gpu/kernels/random.cuh"

/// A random word has the bits of `kept`, and those of `set`. An integer has no `exponent`.
struct WordKind {
  unsigned kept, set, exponent, signs;
};

struct Sweep {
  WordKind factors, sums;
  float tolerance;  ///< times the sum of the terms' magnitudes
  unsigned seed, compares;
};

__device__ inline unsigned draw_word(Random& random, const WordKind& kind) {
  const unsigned word = (random.bits() & kind.kept) | kind.set, rare = random.bits();
  if (kind.exponent == 0 || rare >= 1 << 22) return word;
  return rare % 4 == 0 ? word | kind.exponent
                       : (word & kind.signs) | (rare % 4 == 1 ? kind.exponent : 0);
}

/// Near 0, the limits and half of those, at any distance.
__device__ inline unsigned draw_integer_sum(Random& random) {
  const unsigned choice = random.bits();
  return (choice << 30) + (int(random.bits()) >> (choice >> 27));
}

__device__ inline bool is_close(float a, float b, float bound) {
  return isnan(a) || isnan(b) ? isnan(a) && isnan(b)
                              : a == b || (isfinite(bound) && fabsf(a - b) <= bound);
}

template <int kSumWords>
__device__ bool agrees(const Sweep& sweep, unsigned found, uint2 recorded) {
  if (sweep.sums.exponent == 0) return found == recorded.x;
  if (kSumWords == 2) {
    return is_close(__uint_as_float(found), __uint_as_float(recorded.x),
                    sweep.tolerance * __uint_as_float(recorded.y));
  }
  const auto half = [](unsigned word, int shift) {
    return __half2float(__ushort_as_half(word >> shift));
  };
  return is_close(half(found, 0), half(recorded.x, 0), sweep.tolerance * half(recorded.y, 0)) &&
         is_close(half(found, 16), half(recorded.x, 16), sweep.tolerance * half(recorded.y, 16));
}

#define MULTIPLY(MMA, A, B, C)                                            \
  asm volatile(                                                           \
      "{ .reg .b32 a<4>, b<2>, c<4>;"                                     \
      "mov.b32 c0, %0; mov.b32 c1, %1; mov.b32 c2, %2; mov.b32 c3, %3;"   \
      "mov.b32 a0, %4; mov.b32 a1, %5; mov.b32 a2, %6; mov.b32 a3, %7;"   \
      "mov.b32 b0, %8; mov.b32 b1, %9; mma.sync.aligned." MMA             \
      ";"                                                                 \
      "mov.b32 %0, c0; mov.b32 %1, c1; mov.b32 %2, c2; mov.b32 %3, c3; }" \
      : "+r"(C[0]), "+r"(C[1]), "+r"(C[2]), "+r"(C[3])                    \
      : "r"(A[0]), "r"(A[1]), "r"(A[2]), "r"(A[3]), "r"(B[0]), "r"(B[1]))

#define MATRIX_KERNEL(NAME, ROWS, ROW_WORDS, SUM_WORDS, MMA)                                      \
  extern "C" __global__ void NAME(Sweep sweep, uint2* records, unsigned long long* wrong) {       \
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;                                \
    Random random(sweep.seed, thread);                                                            \
    unsigned a[4], b[2], c[4], size[4];                                                           \
    for (unsigned& word : a) word = draw_word(random, sweep.factors);                             \
    for (unsigned& word : b) word = draw_word(random, sweep.factors);                             \
    for (int i = 0; i < 4; ++i) {                                                                 \
      c[i] = sweep.sums.exponent == 0 ? draw_integer_sum(random) : draw_word(random, sweep.sums); \
      size[i] = c[i] & ~sweep.sums.signs;                                                         \
    }                                                                                             \
    __syncwarp();                                                                                 \
    MULTIPLY(MMA, a, b, c);                                                                       \
    if (!sweep.compares) {                                                                        \
      for (unsigned& word : a) word &= ~sweep.factors.signs;                                      \
      for (unsigned& word : b) word &= ~sweep.factors.signs;                                      \
      MULTIPLY(MMA, a, b, size);                                                                  \
    }                                                                                             \
    for (int i = 0; i < ROWS / 8 * SUM_WORDS; ++i) {                                              \
      uint2& record = records[i * gridDim.x * blockDim.x + thread];                               \
      if (!sweep.compares) {                                                                      \
        record = {c[i], size[i]};                                                                 \
      } else if (!agrees<SUM_WORDS>(sweep, c[i], record)) {                                       \
        atomicAdd(wrong, 1);                                                                      \
      }                                                                                           \
    }                                                                                             \
  }
