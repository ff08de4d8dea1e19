// The inner loop of a matrix product: each warp keeps a tile of sums, and in each round reads its
// fragments from shared memory. A small tile leaves room for 4 warps on each scheduler. A large one
// leaves room for 2, and has few registers to spare.
// targets: sm_75 sm_80 sm_86 sm_89 sm_90

#define MATRIX_FORM(NAME, SUM_WORDS, MMA)                                         \
  struct NAME {                                                                   \
    static constexpr int kSums = SUM_WORDS;                                       \
    static __device__ void add(unsigned (&c)[4], uint4 a, uint2 b) {              \
      asm volatile("mma.sync.aligned." MMA ";"                                    \
                   : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])               \
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y)); \
    }                                                                             \
  };                                                                              \
  TILE_KERNEL(NAME##_small, NAME, 2, 4, 512)                                      \
  TILE_KERNEL(NAME##_large, NAME, 4, 12, 256)

// `in` has 4096 words. The first thread leaves the loop's cycles in `cycles`.
#define TILE_KERNEL(KERNEL, FORM, ROWS, COLUMNS, THREADS)                       \
  extern "C" __global__ void __launch_bounds__(THREADS, 1)                      \
      KERNEL(const unsigned* in, unsigned* out, int rounds, unsigned* cycles) { \
    multiply_tile<FORM, ROWS, COLUMNS>(in, out, rounds, cycles);                \
  }

template <class Form, int kRows, int kColumns>
__device__ void multiply_tile(const unsigned* in, unsigned* out, int rounds, unsigned* cycles) {
  __shared__ alignas(16) unsigned words[4096];
  for (int i = threadIdx.x; i < 4096; i += blockDim.x) words[i] = in[i];
  __syncthreads();
  const unsigned start = cycles != nullptr ? clock() : 0, lane = threadIdx.x % 32;
  unsigned c[kRows][kColumns][4] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    const unsigned* stage = words + round % 2 * 2048;
    uint2 b[kColumns];
    for (int n = 0; n < kColumns; ++n)
      b[n] = reinterpret_cast<const uint2*>(stage + 512)[32 * n + lane];
#pragma unroll
    for (int m = 0; m < kRows; ++m) {
      const uint4 a = reinterpret_cast<const uint4*>(stage)[32 * m + lane];
#pragma unroll
      for (int n = 0; n < kColumns; ++n) Form::add(c[m][n], a, b[n]);
    }
  }
  __syncthreads();
  if (cycles != nullptr && threadIdx.x == 0) *cycles = unsigned(clock()) - start;
  out += threadIdx.x * kRows * kColumns * 4;
  for (int m = 0; m < kRows; ++m) {
    for (int n = 0; n < kColumns; ++n) {
      for (int i = 0; i < Form::kSums; ++i) *out++ = c[m][n][i];
    }
  }
}

#define TWO "{%0,%1}"
#define FOUR "{%0,%1,%2,%3}"
#define SHALLOW ", {%4,%5}, {%8}, "
#define DEEP ", {%4,%5,%6,%7}, {%8,%9}, "

MATRIX_FORM(s8_m8k16, 2, "m8n8k16.row.col.satfinite.s32.s8.s8.s32 " TWO ", {%4}, {%8}, " TWO)
MATRIX_FORM(f16_m16k8, 4, "m16n8k8.row.col.f32.f16.f16.f32 " FOUR SHALLOW FOUR)
MATRIX_FORM(f16_m16k8_f16, 2, "m16n8k8.row.col.f16.f16.f16.f16 " TWO SHALLOW TWO)
#if __CUDA_ARCH__ >= 800
MATRIX_FORM(s8_m16k32, 4, "m16n8k32.row.col.s32.s8.s8.s32 " FOUR DEEP FOUR)
MATRIX_FORM(f16_m16k16, 4, "m16n8k16.row.col.f32.f16.f16.f32 " FOUR DEEP FOUR)
MATRIX_FORM(bf16_m16k16, 4, "m16n8k16.row.col.f32.bf16.bf16.f32 " FOUR DEEP FOUR)
MATRIX_FORM(tf32_m16k8, 4, "m16n8k8.row.col.f32.tf32.tf32.f32 " FOUR DEEP FOUR)
#endif
