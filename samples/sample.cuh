// What the samples share: data that both sides can reach, and a verdict against the CPU.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
  std::exit(2);
}

inline float* random_floats(int count, float low, float high) {
  static std::mt19937 random(1);
  float* values = nullptr;
  check(cudaMallocManaged(&values, count * sizeof(float)));
  for (int i = 0; i < count; ++i)
    values[i] = std::uniform_real_distribution<float>(low, high)(random);
  return values;
}

/// Waits for the kernel, compares its results with FP64 ones, and returns the exit status.
inline int verdict(const float* results, const std::vector<double>& expected, double tolerance) {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  double error = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(results[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  const double relative = std::sqrt(error / size);
  std::printf("relative error %.2e: %s\n", relative, relative <= tolerance ? "right" : "WRONG");
  return relative <= tolerance ? 0 : 1;
}
