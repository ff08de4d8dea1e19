// Lets a program from nvcc 13 link against the runtime of CUDA 11, which lacks these two calls.
#include <cuda_runtime_api.h>

extern "C" cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

extern "C" cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block,
                                          void** arguments, size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
