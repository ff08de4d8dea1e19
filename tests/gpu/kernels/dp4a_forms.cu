// One kernel for each way in which a DP4A can meet its operands, in all four signednesses.

#define DEFINE_DOT(name, types)                                                 \
  struct name {                                                                 \
    __device__ int operator()(int a, int b, int c) const {                      \
      asm volatile("dp4a" types " %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b)); \
      return c;                                                                 \
    }                                                                           \
  };
DEFINE_DOT(ss, ".s32.s32")
DEFINE_DOT(su, ".s32.u32")
DEFINE_DOT(us, ".u32.s32")
DEFINE_DOT(uu, ".u32.u32")

/// `one` is 1 and `uniform` is the test's constant, but the compiler knows neither.
#define SIGNED_FORM(name, signs, ...)                                                        \
  extern "C" __global__ void name##_##signs(const int* in, int* out, int one, int uniform) { \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;                                \
    int a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];                                 \
    const signs dot{};                                                                       \
    out[i] = __VA_ARGS__;                                                                    \
  }
#define FORM(name, ...)              \
  SIGNED_FORM(name, ss, __VA_ARGS__) \
  SIGNED_FORM(name, su, __VA_ARGS__) \
  SIGNED_FORM(name, us, __VA_ARGS__) \
  SIGNED_FORM(name, uu, __VA_ARGS__)

template <class Step>
__device__ __forceinline__ int repeated(int& updated, int count, Step step) {
#pragma unroll 1
  for (int k = 0; k < count; ++k) updated = step();
  return updated;
}

/// Each of `kRows` words meets four others and `uniform`, as in a quantised matrix product.
template <int kRows, class Dot>
__device__ __forceinline__ int tile(Dot dot, int a, int b, int c, int uniform, int rounds) {
  int sums[kRows][4] = {};
#pragma unroll 1
  for (int k = 0; k < rounds; ++k, a = a * 77 + c, b ^= a >> 3) {
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      const int bytes = b * (2 * column + 1);
#pragma unroll
      for (int row = 0; row < kRows; ++row)
        sums[row][column] = dot(a * (2 * row + 1), bytes, sums[row][column]);
      c = dot(bytes, uniform, c);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * kRows; ++i) c = c * 31 + sums[i / 4][i % 4];
  return c;
}

FORM(plain, dot(a, b, c))
FORM(square, dot(a, a, c))
FORM(no_addend, dot(a, b, 0))
FORM(negated_addend, dot(a, b, -c))
FORM(constant_first, dot(0x01ff807f, b, c))
FORM(constant_second, dot(a, 0x01ff807f, c))
FORM(uniform_first, dot(uniform, b, c))
FORM(uniform_second, dot(a, uniform, c))
FORM(shared_operand, dot(a, b, dot(a, c, dot(b, a, dot(c, a, 7)))))
FORM(operand_changes, dot(a ^ dot(a, b, c), b, dot(a, c, b)))
FORM(small_tile, tile<2>(dot, a, b, c, uniform, one + 2))
// So many sums that the widened bytes cannot all stay in registers.
SIGNED_FORM(crowded_tile, su, tile<11>(dot, a, b, c, uniform, one + 2))
FORM(guarded, (c & 1) != 0 ? dot(a, b, c) : c)
FORM(into_a, repeated(a, one + (i & 1), [&] { return dot(a, b, c); }))
FORM(into_b, repeated(b, one + (i & 1), [&] { return dot(a, b, c); }))
FORM(into_c, repeated(c, one + (i & 1), [&] { return dot(a, b, c); }))
