// A device function in a library of its own, which nvlink joins to the kernel.
__device__ float horner(const float* coefficients, int count, float x) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum = sum * x + coefficients[i];
  return sum;
}
