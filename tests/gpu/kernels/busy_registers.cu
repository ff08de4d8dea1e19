// Needs an exact sequence right after FP64 instructions, under a cap so low that it must spill
// registers which those may still be using.
// flags: -maxrregcount=24

extern "C" __global__ void busy_registers(const float* in, float* out, int n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  double wide[7];
#pragma unroll
  for (int k = 0; k < 7; ++k) wide[k] = in[i + k * n];
  float x = in[i];
#pragma unroll 1
  for (int round = 0; round < n / 2048; ++round) {
#pragma unroll
    for (int k = 0; k < 7; ++k) wide[k] = fma(wide[k], 0.75, wide[(k + 3) % 7]);
    x = __fmaf_rd(x, x, -0.25F);
  }
#pragma unroll
  for (int k = 0; k < 7; ++k) x += float(wide[k]);
  out[i] = x;
}
