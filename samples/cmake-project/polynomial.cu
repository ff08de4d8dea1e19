// Prints 2x^2 + 3x + 4 at x = 5, which is 69.
#include <cstdio>

__device__ float horner(const float* coefficients, int count, float x);

__constant__ float coefficients[] = {2, 3, 4};
__device__ float value;

__global__ void evaluate(float x) { value = horner(coefficients, 3, x); }

int main() {
  evaluate<<<1, 1>>>(5);
  float result = 0;
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&result, value, sizeof result);
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("%g\n", result);
}
