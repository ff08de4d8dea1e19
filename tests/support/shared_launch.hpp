#pragma once

#include <bit>
#include <cstdint>
#include <random>
#include <vector>

/// How every kernel in tests/kernels is launched.
namespace ffmafix::test::shared_launch {

inline constexpr unsigned kBlocks = 64, kThreads = 128;
inline constexpr int kCount = 8192;
inline constexpr std::size_t kFloats = 65536;  ///< in each of the two buffers

/// Seeded values in [0.5, 1.5), the same with every standard library.
inline std::vector<float> input(std::size_t count = kFloats) {
  std::mt19937 random(1);
  std::vector<float> values(count);
  for (float& value : values)
    value = std::bit_cast<float>(0x3f800000U | unsigned(random() >> 9)) - 0.5F;
  return values;
}

}  // namespace ffmafix::test::shared_launch
