// A program on the CUDA runtime. It writes its results to standard output as raw floats.
#include <cstdio>
#include <vector>

__device__ __noinline__ float step(float x, float y) { return x * y + 0.25F; }

extern "C" __global__ void blend(float* values) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float x = values[i];
  values[i] = step(x, x) / (1.5F + x) + sqrtf(x);
}

int main() {
  constexpr int kCount = 1024;
  std::vector<float> values(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = static_cast<float>(i) / kCount;
  constexpr size_t kBytes = kCount * sizeof(float);
  float* device = nullptr;
  cudaMalloc(&device, kBytes);
  cudaMemcpy(device, values.data(), kBytes, cudaMemcpyHostToDevice);
  blend<<<kCount / 128, 128>>>(device);
  cudaMemcpy(values.data(), device, kBytes, cudaMemcpyDeviceToHost);
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::fwrite(values.data(), 1, kBytes, stdout);
  return error == cudaSuccess ? 0 : 1;
}
