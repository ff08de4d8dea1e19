// The kernels of the math sweep that are rewritten. The test appends one SUBJECT for each function.
#include "tests/gpu/kernels/math_arguments.cuh"

#define DEVICE __device__ __forceinline__

// Integer and FP64 functions take their arguments from the floats' bits, and fold their results.
DEVICE unsigned u32(float x) { return __float_as_uint(x); }
DEVICE unsigned long long u64(float x, float y) { return 1ULL * u32(x) << 32 | u32(y); }
DEVICE double raw(float x, float y) { return __longlong_as_double(u64(x, y)); }
DEVICE double wide(float x, float y) {
  return __longlong_as_double(__double_as_longlong(x) ^ u32(y) >> 3);
}
DEVICE float fold(unsigned long long bits) {
  return __uint_as_float(0x3f800000 | bits * 0x9e3779b97f4a7c15 >> 41);
}
DEVICE float fold(double value) { return fold(0ULL + __double_as_longlong(value)); }

// Functions with a second result.
DEVICE float2 sine_and_cosine(float x) {
  float2 results;
  sincosf(x, &results.x, &results.y);
  return results;
}
DEVICE float2 sine_and_cosine_pi(float x) {
  float2 results;
  sincospif(x, &results.x, &results.y);
  return results;
}
DEVICE float remainder_and_quotient(float x, float y) {
  int quotient;
  const float remainder = remquof(x, y, &quotient);
  return fold(u64(remainder, __int_as_float(quotient)));
}
DEVICE float fraction_and_exponent(float x) {
  int exponent;
  const float fraction = frexpf(x, &exponent);
  return fold(u64(fraction, __int_as_float(exponent)));
}
DEVICE float fraction_and_whole(float x) {
  float whole;
  const float fraction = modff(x, &whole);
  return fold(u64(fraction, whole));
}

struct Array {
  float values[4];
};

// `one` is 1 and `zero` is -0, but the compiler knows neither. So the inlined function takes its
// arguments from ordinary FFMAs and feeds others, all of them exact, and its own error still shows.
// It shares a loop with a neighbour from the library, and their sum goes to a spare slot.
#define SUBJECT(name, neighbour, ...)                                                             \
  extern "C" __global__ void alone_##name(const float* in, float* out, float, float) {            \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;                                     \
    LOAD_ARGUMENTS(float, );                                                                      \
    out[i] = __VA_ARGS__;                                                                         \
  }                                                                                               \
  extern "C" __global__ void inlined_##name(const float* in, float* out, float one, float zero) { \
    const auto through_ffma = [=](float value) { return value * one + zero; };                    \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;                                     \
    float sum = one;                                                                              \
    _Pragma("unroll 1") for (int k = 0; k < int(one); ++k) {                                      \
      LOAD_ARGUMENTS(float, through_ffma);                                                        \
      const float result = __VA_ARGS__;                                                           \
      out[i + k] = result + zero;                                                                 \
      sum = result * (neighbour) + sum * x;                                                       \
    }                                                                                             \
    if (sum == one * 0.123f) out[kChunk] = sum;                                                   \
  }
