#include "interest.h"

__device__ float total;

__global__ void compound(float deposit, float rate, int years) {
  float sum = 0;
  for (int year = 0; year < years; ++year) sum = sum * (1 + rate) + deposit;
  total = sum;
}

const char* save(float deposit, float rate, int years, float* balance) {
  compound<<<1, 1>>>(deposit, rate, years);
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaMemcpyFromSymbol(balance, total, sizeof *balance);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
