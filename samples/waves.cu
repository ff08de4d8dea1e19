// Division, sqrtf, expf and sinf: -fmad=false leaves their FFMAs in, and splitting them all would
// spoil the results. ffmafix gives the sensitive ones an exact sequence.
#include "sample.cuh"

constexpr int kCount = 4096;

extern "C" __global__ void damped_wave(const float* time, float* height) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float t = time[i];
  height[i] = sinf(t) * expf(t * -0x1p-16f) / sqrtf(t);
}

int main() {
  const float* time = random_floats(kCount, 1000, 100000);
  float* height = random_floats(kCount, -1, 1);
  std::vector<double> expected;
  for (int i = 0; i < kCount; ++i) {
    const double t = time[i];
    expected.push_back(std::sin(t) * std::exp(t * -0x1p-16) / std::sqrt(t));
  }
  damped_wave<<<kCount / 128, 128>>>(time, height);
  return verdict(height, expected, 1e-6);
}
