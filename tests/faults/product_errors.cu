// Each kernel takes the error of a product that has come a long way. A split gives 0 for all.
// They run on one warp. `in` has 4 pairs of factors for each lane, and `out` room for 64 results.
#define KERNEL(name) extern "C" __global__ void name(const float2* in, float* out, int n)

KERNEL(across_memory) {
  const float2 x = in[threadIdx.x];
  out[32 + (threadIdx.x + n) % 32] = x.x * x.y;
  __syncthreads();
  out[threadIdx.x] = fmaf(x.x, x.y, -out[32 + (threadIdx.x + 4) % 32]);
}

KERNEL(across_shared_memory) {
  __shared__ float products[32];
  products[threadIdx.x] = in[threadIdx.x].x * in[threadIdx.x].y;
  __syncthreads();
  const float2 x = in[31 - threadIdx.x];
  out[threadIdx.x] = fmaf(x.x, x.y, -products[31 - threadIdx.x]);
}

KERNEL(across_shuffle) {
  const float product = __shfl_xor_sync(~0U, in[threadIdx.x].x * in[threadIdx.x].y, 1);
  const float2 x = in[threadIdx.x ^ 1];
  out[threadIdx.x] = __fmaf_rn(x.x, x.y, -product);
}

__device__ __noinline__ float error_of(float a, float b, float minus_product) {
  return fma(a, b, minus_product);
}

KERNEL(across_call) {
  const float2 x = in[threadIdx.x];
  out[threadIdx.x] = error_of(x.x, x.y, -(x.x * x.y));
}

KERNEL(across_loop) {
  float2 x = {};
  float product = 0, errors = 0;
#pragma unroll 1
  for (int i = 0; i < n; ++i) {
    errors += fmaf(x.x, x.y, -product);
    x = in[32 * i + threadIdx.x];
    product = x.x * x.y;
  }
  out[threadIdx.x] = errors;
}

KERNEL(store_products) { out[32 + threadIdx.x] = in[threadIdx.x].x * in[threadIdx.x].y; }

KERNEL(across_kernels) {
  out[threadIdx.x] = fmaf(in[threadIdx.x].x, in[threadIdx.x].y, -out[32 + threadIdx.x]);
}
