// Products of a quantised matrix with a few vectors, as a language model's decoding has them. Each
// warp takes one row of `words` words. With -DPATCHED they are what owners make of such source.

__device__ __forceinline__ int dot(int a, int b, int sum) {
#ifdef PATCHED
  // __byte_perm would drop the selectors' sign bits.
  int low, high;
  asm("prmt.b32 %0, %1, 0, 0x9180;" : "=r"(low) : "r"(a));
  asm("prmt.b32 %0, %1, 0, 0xb3a2;" : "=r"(high) : "r"(a));
  return __dp2a_hi(high, b, __dp2a_lo(low, b, sum));
#else
  return __dp4a(a, b, sum);
#endif
}

template <int Bits, int Vectors>
__device__ __forceinline__ void multiply(const int4* matrix, const int4* vectors, int* out,
                                         int words) {
  constexpr int kParts = 8 / Bits, kMask = int(0x01010101U * ((1U << Bits) - 1));
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, quads = words / 4;
  int sums[Vectors] = {};
  for (int i = threadIdx.x % 32; i < quads; i += 32) {
    const int4 packed = matrix[row * quads + i];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      const auto unpack = [&](int word) { return word >> part * Bits & kMask; };
#pragma unroll
      for (int v = 0; v < Vectors; ++v) {
        const int4 x = vectors[(v * kParts + part) * quads + i];
        sums[v] = dot(unpack(packed.x), x.x, dot(unpack(packed.y), x.y, sums[v]));
        sums[v] = dot(unpack(packed.z), x.z, dot(unpack(packed.w), x.w, sums[v]));
      }
    }
  }
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    for (int d = 16; d > 0; d /= 2) sums[v] += __shfl_xor_sync(~0U, sums[v], d);
    if (threadIdx.x % 32 == 0) out[row * Vectors + v] = sums[v];
  }
}

#define KERNEL(bits, count)                                                                       \
  extern "C" __global__ void q##bits##_##count(const int4* matrix, const int4* vectors, int* out, \
                                               int words) {                                       \
    multiply<bits, count>(matrix, vectors, out, words);                                           \
  }
#define KERNELS(bits) KERNEL(bits, 1) KERNEL(bits, 2) KERNEL(bits, 4) KERNEL(bits, 8)

KERNELS(2)
KERNELS(4)
KERNELS(8)
