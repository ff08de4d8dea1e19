// Left alone it takes some 100 registers, so every limit shows.
extern "C" __global__ void hungry(float* values) {
  constexpr int kSums = 96;
  float sums[kSums];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < kSums; ++k) sums[k] = values[i] + k;
#pragma unroll 1
  for (int round = 0; round < blockDim.x; ++round) {
    for (int k = 0; k < kSums; ++k) sums[k] = sums[k] * 0.5F + sums[(k + 1) % kSums] * 0.25F;
    sums[0] += round;
  }
  float total = 0;
  for (int k = 0; k < kSums; ++k) total += sums[k];
  values[i] = total;
}
