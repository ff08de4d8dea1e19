// One kernel for each way in which an FFMA can meet its operands. The test patches rounding and
// flush settings into the words, and appends kernels for constant operands.

__device__ __forceinline__ float fused(float a, float b, float c) {
  asm volatile("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  return c;
}

__device__ __forceinline__ unsigned bits(float value) { return __float_as_uint(value); }
__device__ __forceinline__ float value(unsigned bits) { return __uint_as_float(bits); }

/// `one` is 1 and `uniform` is the test's constant, but the compiler knows neither.
#define BOUNDED_FORM(name, bounds, ...)                                                         \
  extern "C" __global__ void bounds name(const float* in, float* out, int one, float uniform) { \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;                                   \
    float a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];                                  \
    out[i] = __VA_ARGS__;                                                                       \
  }
#define FORM(name, ...) BOUNDED_FORM(name, , __VA_ARGS__)

FORM(plain, fused(a, b, c))
FORM(negated_factor, fused(-a, b, c))
FORM(negated_addend, fused(a, -b, -c))
FORM(absolute_factors, fused(fabsf(a), -fabsf(b), c))
FORM(absolute_addend, fused(a, fabsf(b), -fabsf(c)))
FORM(square, fused(a, a, c))
FORM(addend_is_factor, fused(a, b, a))
FORM(all_the_same, fused(a, -a, a))
FORM(uniform_factor, fused(a, uniform, c))
FORM(uniform_addend, fused(a, b, uniform))
FORM(negated_uniform_factor, fused(a, -fabsf(uniform), -c))
FORM(negated_uniform_addend, fused(a, -b, -uniform))
FORM(sources_stay_live, value(bits(fused(a, b, c)) + (one - 1) * (bits(a) ^ bits(b) ^ bits(c))))

// Dataflow from which a translator may conclude that a cheaper sequence will do.
FORM(product_residual, fused(a, b, -__fmul_rn(a, b)))
FORM(quotient_residual, fused(-b, __fdividef(c, b), c))
FORM(reciprocal_residual, fused(-b, __fdividef(1.0f, b), 1.0f))
FORM(integer_factor, fused(rintf(a), b, c))
FORM(small_integer_factor, fused(float(bits(a) & 0xfff), 1.5703125f, c))
FORM(short_factors, fused(value(bits(a) & 0xfffff000), value(bits(b) & 0xfffff000), c))
FORM(saturated_factor, fused(__saturatef(a), 252.0f, 12582913.0f))
FORM(magic_rounding, fused(a, 1.44269502f, 12582912.0f))
FORM(chain, fused(fused(a, b, c), b, fused(c, a, b)))

/// A loop keeps `updated` in one register, so that the destination is a source.
template <class Step>
__device__ __forceinline__ float in_place(float& updated, int one, Step step) {
#pragma unroll 1
  for (int k = 0; k < one; ++k) updated = step();
  return updated;
}
FORM(into_a, in_place(a, one, [&] { return fused(a, b, c); }))
FORM(into_b, in_place(b, one, [&] { return fused(a, b, c); }))
FORM(into_c, in_place(c, one, [&] { return fused(a, b, c); }))
FORM(into_all, in_place(a, one, [&] { return fused(a, a, a); }))

__device__ __forceinline__ float guarded(float a, float b, float c, unsigned flag) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p fma.rn.f32 %0, %1, %2, %0; }"
               : "+f"(c)
               : "f"(a), "f"(b), "r"(flag));
  return c;
}
FORM(guarded_by_lane, guarded(a, b, c, i * 2654435761U >> 31))
FORM(guarded_by_warp, guarded(a, b, c, i & 32))

/// Seven conditions are needed in every round, which leaves no predicate register free.
__device__ __forceinline__ float with_live_predicates(float a, float b, float c, int one) {
  unsigned mix = 0;
#pragma unroll 1
  for (int k = 0; k < one; ++k) {
    c = fused(a, b, c);
#pragma unroll
    for (int p = 0; p < 7; ++p) {
      if (bits(a) * (2 * p + 3) > bits(b)) mix = mix * 33 + bits(c);
    }
  }
  return value(bits(c) ^ (mix & 0xff));
}
FORM(predicates_live, with_live_predicates(a, b, c, one))

/// Lanes part ways, loop for different counts, and must meet again for the shuffle.
__device__ __forceinline__ float diverging(float a, float b, float c, unsigned i) {
  const unsigned way = i * 2654435761U >> 29;
  if (way & 4) {
#pragma unroll 1
    for (unsigned k = 0; k <= (way & 3); ++k) c = fused(a, b, c);
  } else if (way != 0) {
#pragma unroll 1
    for (unsigned k = 0; k < way; ++k) a = fused(b, a, -c);
    c = a;
  }
  return __shfl_xor_sync(~0U, __shfl_xor_sync(~0U, c, 1), 1);
}
FORM(divergent, diverging(a, b, c, i))

__device__ __noinline__ float callee(float a, float b, float c) { return fused(a, b, c); }
FORM(in_subroutine, i % 3 != 0 ? callee(a, b, c) : callee(b, a, c) + 0.0f)

/// More values are live across the FFMA than the kernel has registers.
template <int Count>
__device__ __forceinline__ float under_pressure(float a, float b, float c, int one) {
  unsigned held[Count];
#pragma unroll
  for (int s = 0; s < Count; ++s) held[s] = bits(a) * (2 * s + 1) + bits(b);
#pragma unroll 1
  for (int k = 0; k < one; ++k) {
    c = fused(a, b, c);
#pragma unroll
    for (int s = 0; s < Count; ++s) held[s] = held[s] * 3 + held[(s + 1) % Count];
  }
  unsigned mix = 0;
#pragma unroll
  for (int s = 0; s < Count; ++s) mix ^= held[s];
  return value(bits(c) ^ mix);
}
BOUNDED_FORM(at_64_registers, __launch_bounds__(1024, 1), under_pressure<66>(a, b, c, one))
BOUNDED_FORM(at_255_registers, __launch_bounds__(256, 1), under_pressure<256>(a, b, c, one))

/// Never runs its FFMAs, but with so many in one kernel they share one copy of the exact sequence.
__device__ __forceinline__ float crowd(float x, int one) {
  if (one != 0) return x;
#pragma unroll
  for (int k = 0; k < 80; ++k) x = fused(x, x, 0.1f);
  return x;
}
FORM(crowded, fused(a, b, crowd(c, one)))
FORM(crowded_with_signs, fused(-fabsf(a), b, -crowd(c, one)))
FORM(crowded_uniform_factor, fused(a, uniform, crowd(c, one)))
FORM(crowded_constant, fused(crowd(a, one), 0.3f, c))
FORM(crowded_guarded, guarded(a, b, crowd(c, one), i * 2654435761U >> 31))
FORM(crowded_divergent, diverging(a, b, crowd(c, one), i))
FORM(crowded_predicates_live, with_live_predicates(a, b, crowd(c, one), one))
BOUNDED_FORM(crowded_at_255, __launch_bounds__(256, 1),
             under_pressure<256>(a, b, crowd(c, one), one))
