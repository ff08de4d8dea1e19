// Compute-bound kernels, all `(const float* in, float* out, int n)` with 256 threads to a block.
constexpr int kThreads = 256;

__device__ __forceinline__ int thread_index() { return blockIdx.x * kThreads + threadIdx.x; }

/// out = transpose(A) * B for n x n matrices, with Rows x 8 results in each thread's registers.
template <int Rows, bool WritesFma = false>
__device__ __forceinline__ void gemm(const float* a, const float* b, float* out, int n) {
  constexpr int kDepth = 16, kTileRows = 16 * Rows, kTileColumns = 128;
  __shared__ float4 a_tile[kDepth][kTileRows / 4], b_tile[kDepth][kTileColumns / 4];
  const int row0 = blockIdx.x / (n / kTileColumns) * kTileRows;
  const int column0 = blockIdx.x % (n / kTileColumns) * kTileColumns;
  const int tx = threadIdx.x % 16, ty = threadIdx.x / 16;
  const auto four_at = [&](const float* matrix, int row, int column) {
    return *reinterpret_cast<const float4*>(matrix + row * n + column);
  };
  float sum[Rows][8] = {};
  for (int k0 = 0; k0 < n; k0 += kDepth) {
#pragma unroll
    for (int q = 0; q < Rows / 4; ++q) {
      a_tile[ty][q * 16 + tx] = four_at(a, k0 + ty, row0 + (q * 16 + tx) * 4);
    }
#pragma unroll
    for (int q = 0; q < 2; ++q) {
      b_tile[ty][q * 16 + tx] = four_at(b, k0 + ty, column0 + (q * 16 + tx) * 4);
    }
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < kDepth; ++k) {
      alignas(16) float left[Rows], right[8];
#pragma unroll
      for (int q = 0; q < Rows / 4; ++q)
        reinterpret_cast<float4*>(left)[q] = a_tile[k][q * 16 + ty];
#pragma unroll
      for (int q = 0; q < 2; ++q) reinterpret_cast<float4*>(right)[q] = b_tile[k][q * 16 + tx];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
#pragma unroll
        for (int c = 0; c < 8; ++c) {
          sum[r][c] =
              WritesFma ? fmaf(left[r], right[c], sum[r][c]) : sum[r][c] + left[r] * right[c];
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
#pragma unroll
    for (int c = 0; c < 8; ++c) {
      const int row = row0 + r / 4 * 64 + ty * 4 + r % 4;
      out[row * n + column0 + c / 4 * 64 + tx * 4 + c % 4] = sum[r][c];
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    gemm_8x8(const float* in, float* out, int n) {
  gemm<8>(in, in + n * n, out, n);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    gemm_16x8(const float* in, float* out, int n) {
  gemm<16>(in, in + n * n, out, n);
}

/// -fmad=false leaves these FFMAs in.
extern "C" __global__ void __launch_bounds__(kThreads, 2)
    gemm_fmaf(const float* in, float* out, int n) {
  gemm<8, true>(in, in + n * n, out, n);
}

/// Horner's rule of degree 16, at n points for each thread.
extern "C" __global__ void polynomial(const float* in, float* out, int n) {
  float x = in[thread_index()] - 0.5f, total = 0;
#pragma unroll 4
  for (int k = 0; k < n; ++k) {
    float value = 1.0f / 19;
#pragma unroll
    for (int d = 18; d > 2; --d) value = value * x + 1.0f / d;
    total += value;
    x -= 0x1p-12f;
  }
  out[thread_index()] = total;
}

/// The pull of the first n bodies on each body.
extern "C" __global__ void n_body(const float* in, float* out, int n) {
  __shared__ float4 tile[kThreads];
  const float4* bodies = reinterpret_cast<const float4*>(in);
  const float4 self = bodies[thread_index()];
  float3 pull = {};
  for (int first = 0; first < n; first += kThreads) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < kThreads; ++j) {
      const float4 other = tile[j];
      const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      const float strength = other.w * inverse * inverse * inverse;
      pull.x += dx * strength;
      pull.y += dy * strength;
      pull.z += dz * strength;
    }
    __syncthreads();
  }
  out[thread_index()] = fabsf(pull.x) + fabsf(pull.y) + fabsf(pull.z) + n;
}

/// A filter of n taps, with 8 neighbouring outputs for each thread.
extern "C" __global__ void fir_filter(const float* in, float* out, int n) {
  const float4* taps = reinterpret_cast<const float4*>(in);
  const float4* signal = taps + 2 * thread_index();
  alignas(16) float window[16], weight[8], sum[8] = {};
  const auto load_eight = [](float* to, const float4* from) {
    reinterpret_cast<float4*>(to)[0] = from[0];
    reinterpret_cast<float4*>(to)[1] = from[1];
  };
  load_eight(window + 8, signal);
#pragma unroll 2
  for (int t = 0; t < n / 4; t += 2) {
#pragma unroll
    for (int s = 0; s < 8; ++s) window[s] = window[s + 8];
    load_eight(window + 8, signal + t + 2);
    load_eight(weight, taps + t);
#pragma unroll
    for (int k = 0; k < 8; ++k) {
#pragma unroll
      for (int s = 0; s < 8; ++s) sum[s] += weight[k] * window[s + k];
    }
  }
#pragma unroll
  for (int s = 0; s < 8; ++s) out[8 * thread_index() + s] = sum[s];
}

/// A filter of 32 taps over n samples of a decay, with the taps and a sliding window in registers.
extern "C" __global__ void sliding_fir(const float* in, float* out, int n) {
  constexpr int kTaps = 32;
  float weight[kTaps], window[kTaps], sample = in[thread_index()], total = 0;
#pragma unroll
  for (int k = 0; k < kTaps; ++k) {
    weight[k] = in[thread_index() + k];
    window[k] = in[thread_index() + k + 2 * kTaps];
  }
#pragma unroll kTaps
  for (int i = 0; i < n; ++i, sample = sample * 0.5f + 1.0f) {
#pragma unroll
    for (int k = kTaps - 1; k > 0; --k) window[k] = window[k - 1];
    window[0] = sample;
    float sum = 0;
#pragma unroll
    for (int k = 0; k < kTaps; ++k) sum += weight[k] * window[k];
    total += sum;
  }
  out[thread_index()] = total;
}

/// Sums `function` over n points.
template <class Function>
__device__ __forceinline__ void sum_of(const float* in, float* out, int n, Function function) {
  float x = in[thread_index()], total = 0;
#pragma unroll 4
  for (int k = 0; k < n; ++k, x += 0x1p-9f) total += function(x);
  out[thread_index()] = total;
}

extern "C" __global__ void division(const float* in, float* out, int n) {
  sum_of(in, out, n, [](float x) { return (x + 1.0f) / x; });
}

extern "C" __global__ void exponential(const float* in, float* out, int n) {
  sum_of(in, out, n, [](float x) { return expf(x); });
}

extern "C" __global__ void sine(const float* in, float* out, int n) {
  sum_of(in, out, n, [](float x) { return sinf(x); });
}

/// One row of n values for each warp; like any softmax, it is partly bound by memory.
extern "C" __global__ void softmax(const float* in, float* out, int n) {
  const int first = thread_index() / 32 * n + threadIdx.x % 32;
  float largest = -INFINITY, total = 0;
  for (int k = 0; k < n; k += 32) largest = fmaxf(largest, in[first + k]);
  for (int d = 16; d > 0; d /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, d));
  for (int k = 0; k < n; k += 32) total += expf(in[first + k] - largest);
  for (int d = 16; d > 0; d /= 2) total += __shfl_xor_sync(~0U, total, d);
  for (int k = 0; k < n; k += 32) out[first + k] = expf(in[first + k] - largest) / total;
}

/// The library function with the largest share of sensitive FFMAs.
extern "C" __global__ void inverse_erf(const float* in, float* out, int n) {
  sum_of(in, out, n, [](float x) { return erfinvf(0.5f * x); });
}
