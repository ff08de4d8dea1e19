// Prints 3x + y for x = 10 and y = 1: 31, or 51 after the edit of walk-through.sh.
#include <cstdio>

__device__ float value;

__global__ void scale(float x, float y) { value = 3.0f * x + y; }

int main() {
  scale<<<1, 1>>>(10, 1);
  float result = 0;
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&result, value, sizeof result);
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("%g\n", result);
}
