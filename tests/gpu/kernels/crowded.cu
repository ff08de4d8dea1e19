// Keeps every register that its cap allows live across a loop, with no stack frame of its own. So
// the split spills for its products, and the exact sequences spill inside those spills.
// flags: -maxrregcount=32

extern "C" __global__ void crowded(const float* in, float* out, int n) {
  constexpr int kSums = 26;
  float sums[kSums];
#pragma unroll
  for (int i = 0; i < kSums; ++i) sums[i] = in[threadIdx.x + 128 * i];
  float x = in[threadIdx.x], y = in[threadIdx.x + 1];
#pragma unroll 1
  for (int round = 0; round < n / 2048; ++round) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      sums[i] = i % 8 == 3 ? __fmaf_rd(x, y, sums[i])
                           : fmaf(i % 2 ? x : y, sums[(i + 1) % kSums], sums[i]);
    }
    x *= 0.25F;
    y *= 0.5F;
  }
  if (blockIdx.x != 0) return;
#pragma unroll
  for (int i = 0; i < kSums; ++i) out[threadIdx.x + 128 * i] = sums[i];
}
