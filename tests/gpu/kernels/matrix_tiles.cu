// The instructions that move 8x8 tiles, and products whose layout NVIDIA's wmma chooses. Each
// kernel runs as one warp. targets: sm_75 sm_80 sm_86 sm_89 sm_90

#include <mma.h>

namespace wmma = nvcuda::wmma;

// Writes 13 tiles of 32 words. Tile t of the input is words 32 t to 32 t + 31, and each lane points
// to the row of the lane opposite in its group of 8. The tiles come out as:
// 0; 0, 1; 0 to 3; then transposed 0 to 3; 0 transposed in registers; 1 stored transposed.
extern "C" __global__ void move_tiles(const unsigned* in, unsigned* out, int) {
  __shared__ alignas(16) unsigned tiles[128];
  const unsigned lane = threadIdx.x;
  for (int i = lane; i < 128; i += 32) tiles[i] = in[i];
  __syncwarp();
  const unsigned row = __cvta_generic_to_shared(tiles + 4 * (lane ^ 7));
  unsigned r[13];
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(r[0])
               : "r"(row)
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(r[1]), "=r"(r[2])
               : "r"(row)
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[3]), "=r"(r[4]), "=r"(r[5]), "=r"(r[6])
               : "r"(row)
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[7]), "=r"(r[8]), "=r"(r[9]), "=r"(r[10])
               : "r"(row)
               : "memory");
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(r[11]) : "r"(r[0]));
#if __CUDA_ARCH__ >= 900
  __syncwarp();
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
               :
               : "r"(row), "r"(r[1]), "r"(r[2])
               : "memory");
  __syncwarp();
  r[12] = tiles[32 + (lane ^ 28)];
#else
  r[12] = r[8];
#endif
  for (int i = 0; i < 13; ++i) out[32 * i + lane] = r[i];
}

// The 16x16 product of the first two matrices of the input, times 8 and cut to whole numbers.
template <class Factor, class Sum, class LayoutOfB>
__device__ void multiply(const float* in, float* out) {
  constexpr bool kTransposes = std::is_same<LayoutOfB, wmma::col_major>::value;
  __shared__ alignas(32) Factor a[256], b[256];
  __shared__ alignas(32) Sum d[256];
  for (int i = threadIdx.x; i < 256; i += 32) {
    a[i] = Factor(truncf(8 * in[i]));
    b[kTransposes ? i % 16 * 16 + i / 16 : i] = Factor(truncf(8 * in[256 + i]));
  }
  __syncwarp();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, Factor, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, Factor, LayoutOfB> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sums;
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, b, 16);
  wmma::fill_fragment(sums, Sum(0));
  wmma::mma_sync(sums, left, right, sums);
  wmma::store_matrix_sync(d, sums, 16, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) out[i] = d[i];
}

extern "C" __global__ void multiply_halves(const float* in, float* out, int) {
  multiply<half, float, wmma::row_major>(in, out);
}

extern "C" __global__ void multiply_bytes(const float* in, float* out, int) {
  multiply<signed char, int, wmma::col_major>(in, out);
}
