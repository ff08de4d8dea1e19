// A tiled matrix product: every FFMA is an ordinary one, and is split.
#include "sample.cuh"

constexpr int kSize = 256, kTile = 16;

extern "C" __global__ void matmul(const float* a, const float* b, float* product, int n) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int first = 0; first < n; first += kTile) {
    a_tile[y][x] = a[row * n + first + x];
    b_tile[y][x] = b[(first + y) * n + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  product[row * n + column] = sum;
}

int main() {
  const float* a = random_floats(kSize * kSize, -1, 1);
  const float* b = random_floats(kSize * kSize, -1, 1);
  float* product = random_floats(kSize * kSize, -1, 1);
  std::vector<double> expected(kSize * kSize);
  for (int i = 0; i < kSize * kSize; ++i) {
    for (int k = 0; k < kSize; ++k) {
      expected[i] += double(a[i / kSize * kSize + k]) * b[k * kSize + i % kSize];
    }
  }
  matmul<<<dim3(kSize / kTile, kSize / kTile), dim3(kTile, kTile)>>>(a, b, product, kSize);
  return verdict(product, expected, 1e-6);
}
