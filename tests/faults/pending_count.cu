// targets: sm_80 sm_86 sm_89 sm_90
// On sm_90 ptxas parks the barrier's state in the return address register, among the FFMAs.
extern "C" __global__ void pending_count(const float* in, float* out, int) {
  __shared__ unsigned long long barriers[128];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned barrier = __cvta_generic_to_shared(&barriers[threadIdx.x]);
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(100 + threadIdx.x));
  __syncthreads();
  // Some products overflow, so that the exact sequence takes its branch.
  float x = in[i] * (i % 64 == 0 ? 1e38f : 1), y = in[i + 1];
  unsigned long long state;
  unsigned count;
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;" : "=l"(state) : "r"(barrier));
  for (int step = 0; step < 12; ++step) y = fmaf(fmaf(x, y, -x), 1e-38f, in[i + step]);
  asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(count) : "l"(state));
  out[i] = fmaf(y, y, count);
}
