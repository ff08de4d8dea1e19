// A kernel's name says how many FMAs it writes outside sums and polynomials, which stay exact.
#include <cmath>

#define KERNEL(name) extern "C" __global__ void name(const float* v, float* o, int n, float a)
#define LANE threadIdx.x

KERNEL(dot_product_0) {
  float sum = 0;
  for (int i = LANE; i < n; i += 32) sum = fmaf(v[i], v[n + i], sum);
  o[LANE] = fmaf(a, sum, 0.3f * o[LANE]);
}
KERNEL(short_sum_0) { o[LANE] = fmaf(v[0], v[1], fmaf(v[2], v[3], v[4] * v[5])); }
KERNEL(difference_0) {
  float rest = o[LANE];
  for (int i = 0; i < n; ++i) rest = fmaf(-v[i], v[i * n + LANE], rest);
  o[LANE] = rest;
}
KERNEL(horner_0) { o[LANE] = fmaf(fmaf(fmaf(.1f, v[0], -.2f), v[0], .3f), v[0], -1); }
KERNEL(horner_loop_0) {
  float p = 0;
  for (int i = 0; i < n; ++i) p = fmaf(p, a, v[i]);
  o[LANE] = p;
}
KERNEL(odd_polynomial_0) {
  const float x = v[LANE], s = x * x;
  o[LANE] = fmaf(fmaf(fmaf(.1f, s, -.2f), s, .3f) * s, x, x);
}
KERNEL(estrin_0) { o[LANE] = fmaf(fmaf(.1f, v[0], .2f), v[0] * v[0], fmaf(.3f, v[0], .4f)); }

KERNEL(spellings_6) {
  o[0] = fmaf(v[0], a, v[1]) * v[2] + v[3];
  o[1] = std::fmaf(v[4], a, v[5]);
  o[2] = std::fma(v[6], a, v[7]);
  o[3] = __fmaf_rn(v[8], a, v[9]);
  o[4] = __fmaf_ieee_rn(v[10], a, v[11]);
  asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(o[5]) : "f"(v[12]), "f"(a), "f"(v[13]));
}
KERNEL(library_call_1) { o[LANE] = expf(fmaf(v[0], v[1], v[2])) + logf(v[3]) / v[4]; }
KERNEL(pair_product_1) { o[LANE] = fmaf(v[1], v[2], fmaf(v[0], v[3], fmaf(v[0], v[2], -v[4]))); }
KERNEL(negated_product_1) { o[LANE] = fmaf(v[0], v[3], fmaf(v[0], v[2], v[4])); }
KERNEL(range_reduction_2) { o[LANE] = fmaf(v[0], -3.1e-7f, fmaf(v[0], -1.570796f, v[1])); }
KERNEL(dequantised_term_1) {
  o[LANE] = fmaf(v[0], v[1], fmaf(__int_as_float(0x4b000000 | LANE), a, v[2]));
}
KERNEL(newton_2) {
  float x = v[0];
#pragma unroll 1
  for (int i = 0; i < n; ++i) x = fmaf(x, fmaf(-a, x, 1), x);
  o[LANE] = x;
}
KERNEL(double_precision_1) {
  double* d = reinterpret_cast<double*>(o);
  d[0] = d[1] * d[2] + fma(d[3], d[4], double(fmaf(v[0], v[1], v[2])));
}
