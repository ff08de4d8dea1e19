// Division's cheap form, judged in integers and against stock.
#include "tests/gpu/kernels/random.cuh"

constexpr unsigned kUnit = 1 << 23, kOne = 0x3f800000;

/// Each thread divides by its own significand every `stride`th other, and counts the quotients
/// that are not the nearest float.
extern "C" __global__ void all_significands(unsigned first_divisor, unsigned stride,
                                            unsigned long long* wrong) {
  const unsigned divisor = first_divisor + blockIdx.x * blockDim.x + threadIdx.x;
  const float b = __uint_as_float(kOne + divisor);
  unsigned count = 0;
#pragma unroll 4
  for (unsigned dividend = divisor * 0x9e3779b1U % stride; dividend < kUnit; dividend += stride) {
    const unsigned quotient = __float_as_uint(__uint_as_float(kOne + dividend) / b);
    const bool is_below_one = dividend < divisor;
    const unsigned significand = quotient - (is_below_one ? kOne - 2 * kUnit : kOne - kUnit);
    const long long excess = 1LL * significand * (kUnit + divisor) -
                             1LL * (kUnit + dividend) * (is_below_one ? 2 * kUnit : kUnit);
    count += 2ULL * excess + (kUnit + divisor) > 2 * (kUnit + divisor) ? 1 : 0;
  }
  if (count != 0) atomicAdd(wrong, 0ULL + count);
}

/// A thread for each pair of exponent fields hashes its quotients. This covers the edges of what
/// FCHK passes.
extern "C" __global__ void all_exponents(unsigned samples, unsigned* hashes) {
  const unsigned pair = blockIdx.x * blockDim.x + threadIdx.x;
  Random random(3, pair);
  const auto with_exponent = [&](unsigned field) {
    const unsigned kind = random.below(4), few = random.below(4);
    const unsigned fraction = kind == 0 ? few : kind == 1 ? ~few : random.bits();
    return random.either_sign(__uint_as_float(field << 23 | fraction % kUnit));
  };
  unsigned hash = 0;
  for (unsigned i = 0; i < samples; ++i) {
    const float a = with_exponent(pair / 256), b = with_exponent(pair % 256);
    hash = hash * 0x9e3779b1U + __float_as_uint(a / b);
  }
  hashes[pair] = hash;
}
