// flags: -maxrregcount=32
// From CUDA 13.0 on, ptxas can spill to shared memory, which the attribute SHARED_SCRATCH records.
extern "C" __global__ void shared_spills(const float* in, float* out, int) {
  asm volatile(".pragma \"enable_smem_spilling\";");
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  float values[40];
#pragma unroll
  for (int j = 0; j < 40; ++j) values[j] = in[i + j];
#pragma unroll 1
  for (int round = 0; round < 3; ++round) {
#pragma unroll
    for (int j = 0; j < 40; ++j) values[j] = fmaf(values[j], 0.25f, values[(j + 7) % 40] * 0.5f);
  }
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 40; ++j) sum += values[j];
  out[i] = sum;
}
