#include "tests/support/library_calls/functions.hpp"

#include <mpfr.h>

#include <bit>
#include <cmath>
#include <numbers>

namespace ffmafix::test::library_calls {
namespace {

class Real {
 public:
  explicit Real(double value = 0) {
    mpfr_init2(value_, 53);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Real(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

/// An MPFR function of `operands`, correctly rounded to FP64.
template <class Operation, class... Operands>
double rounded(Operation operation, Operands... operands) {
  Real result;
  operation(result.get(), operands..., MPFR_RNDN);
  return mpfr_get_d(result.get(), MPFR_RNDN);
}

template <auto kOperation>
double of_x(double x, double = 0, double = 0) {
  return rounded(kOperation, Real(x).get());
}

template <auto kOperation>
double of_xy(double x, double y, double = 0) {
  return rounded(kOperation, Real(x).get(), Real(y).get());
}

/// With the order that `bessel_order` takes from y.
template <auto kOperation>
double of_order(double x, double y, double) {
  return rounded(kOperation, 2L + (std::bit_cast<int>(float(y)) >> 20 & 7), Real(x).get());
}

template <double (*kReference)(double, double, double)>
double reciprocal_of(double x, double y, double z) {
  return of_xy<mpfr_div>(1, kReference(x, y, z));
}

double identity(double x, double, double) { return x; }

double third_of_quotient(double x, double y, double) { return of_xy<mpfr_div>(x, 3 * y); }

double norm(double x, double y, double z) { return of_xy<mpfr_hypot>(of_xy<mpfr_hypot>(x, y), z); }

double log_gamma(double x, double, double) {
  int sign = 0;
  return rounded(mpfr_lgamma, &sign, Real(x).get());
}

double normal_cdf(double x, double, double) {
  return of_x<mpfr_erfc>(-x / std::numbers::sqrt2) / 2;
}

double scaled_erfc(double x, double, double) {
  if (x < 25) return of_x<mpfr_exp>(x * x) * of_x<mpfr_erfc>(x);
  const double u = 1 / (2 * x * x);
  return (1 - u * (1 - 3 * u * (1 - 5 * u))) * std::numbers::inv_sqrtpi / x;
}

/// MPFR has no inverse error functions. This bisects with libm, then takes a Newton step with MPFR.
double inverse_erfc(double y, double = 0, double = 0) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y == 1) return 0;
  double low = -11, high = 11;
  for (int step = 0; step < 36; ++step)
    (std::erfc((low + high) / 2) > y ? low : high) = (low + high) / 2;
  return low + (of_x<mpfr_erfc>(low) - y) * std::exp(low * low) / (2 * std::numbers::inv_sqrtpi);
}

double inverse_erf(double y, double, double) {
  if (std::abs(y) < 1e-5) return y / (2 * std::numbers::inv_sqrtpi);
  return std::copysign(inverse_erfc(1 - std::abs(y)), y);
}

double inverse_normal_cdf(double p, double, double) {
  return -std::numbers::sqrt2 * inverse_erfc(2 * p);
}

/// From the C++ library, since MPFR lacks it too.
template <int kOrder>
double modified_bessel(double x, double, double) {
  if (std::isnan(x)) return x;
  const double value = std::abs(x) > 100 ? INFINITY : std::cyl_bessel_i(kOrder, std::abs(x));
  return kOrder == 1 ? std::copysign(value, x) : value;
}

using enum Bound;
using enum Draw;

constexpr Domain kQuotient{-1e4, 1e4, quotient_tie}, kReciprocal{-1e4, 1e4, reciprocal_tie},
    kRoot{0, 1e6, root_tie}, kRemainder{-1e3, 1e3, near_multiple}, kAngle{-1.1e5, 1.1e5, angle},
    kLogarithm{0, 1e3, near_one}, kUnit{-1, 1, near_one}, kWide{-1e4, 1e4}, kExponent{-89, 89};

constexpr Function kFunctions[] = {
    {"{0} / {1}", 2, 48, stock_bits_if_precise, kQuotient, of_xy<mpfr_div>},
    {"__fdiv_rn({0}, {1})", 2, 8, stock_bits, kQuotient, of_xy<mpfr_div>},
    {"__fdiv_rd({0}, {1})", 2, 1, stock_bits, kQuotient, of_xy<mpfr_div>},
    {"__fdiv_ru({0}, {1})", 2, 1, stock_bits, kQuotient, of_xy<mpfr_div>},
    {"__fdiv_rz({0}, {1})", 2, 1, stock_bits, kQuotient, of_xy<mpfr_div>},
    {"float({0} / (3.0 * {1}))", 2, 2, stock_bits, kQuotient, third_of_quotient},
    {"1.0f / {0}", 1, 16, stock_bits_if_precise, kReciprocal, reciprocal_of<identity>},
    {"__frcp_rn({0})", 1, 4, stock_bits, kReciprocal, reciprocal_of<identity>},
    {"__frcp_rd({0})", 1, 1, stock_bits, kReciprocal, reciprocal_of<identity>},
    {"__frcp_ru({0})", 1, 1, stock_bits, kReciprocal, reciprocal_of<identity>},
    {"__frcp_rz({0})", 1, 1, stock_bits, kReciprocal, reciprocal_of<identity>},
    {"sqrtf({0})", 1, 20, stock_bits_if_precise, kRoot, of_x<mpfr_sqrt>},
    {"__fsqrt_rn({0})", 1, 4, stock_bits, kRoot, of_x<mpfr_sqrt>},
    {"__fsqrt_rd({0})", 1, 1, stock_bits, kRoot, of_x<mpfr_sqrt>},
    {"__fsqrt_ru({0})", 1, 1, stock_bits, kRoot, of_x<mpfr_sqrt>},
    {"__fsqrt_rz({0})", 1, 1, stock_bits, kRoot, of_x<mpfr_sqrt>},
    {"__frsqrt_rn({0})", 1, 4, stock_bits, kRoot, of_x<mpfr_rec_sqrt>},
    {"fmodf({0}, {1})", 2, 10, stock_bits, kRemainder, of_xy<mpfr_fmod>},
    {"remainderf({0}, {1})", 2, 6, stock_bits, kRemainder, of_xy<mpfr_remainder>},
    {"remquo_remainder({0}, {1})", 2, 3, stock_bits, kRemainder, of_xy<mpfr_remainder>},

    {"sinf({0})", 1, 10, ulps, kAngle, of_x<mpfr_sin>},
    {"cosf({0})", 1, 8, ulps, kAngle, of_x<mpfr_cos>},
    {"tanf({0})", 1, 6, ulps, kAngle, of_x<mpfr_tan>},
    {"sincos_pair({0}).x", 1, 3, ulps, kAngle, of_x<mpfr_sin>},
    {"sincos_pair({0}).y", 1, 3, ulps, kAngle, of_x<mpfr_cos>},
    {"sinpif({0})", 1, 4, ulps, kWide, of_x<mpfr_sinpi>},
    {"cospif({0})", 1, 4, ulps, kWide, of_x<mpfr_cospi>},
    {"asinf({0})", 1, 4, ulps, kUnit, of_x<mpfr_asin>},
    {"acosf({0})", 1, 4, ulps, kUnit, of_x<mpfr_acos>},
    {"atanf({0})", 1, 4, ulps, {-30, 30}, of_x<mpfr_atan>},
    {"atan2f({0}, {1})", 2, 4, ulps, kWide, of_xy<mpfr_atan2>},
    {"expf({0})", 1, 12, ulps, kExponent, of_x<mpfr_exp>},
    {"exp10f({0})", 1, 4, ulps, {-39, 39}, of_x<mpfr_exp10>},
    {"expm1f({0})", 1, 4, ulps, kExponent, of_x<mpfr_expm1>},
    {"sinhf({0})", 1, 4, ulps, kExponent, of_x<mpfr_sinh>},
    {"coshf({0})", 1, 4, ulps, kExponent, of_x<mpfr_cosh>},
    {"tanhf({0})", 1, 4, ulps, {-5, 5}, of_x<mpfr_tanh>},
    {"logf({0})", 1, 6, ulps, kLogarithm, of_x<mpfr_log>},
    {"log2f({0})", 1, 4, ulps, kLogarithm, of_x<mpfr_log2>},
    {"log10f({0})", 1, 4, ulps, kLogarithm, of_x<mpfr_log10>},
    {"log1pf({0})", 1, 4, ulps, {-1, 10}, of_x<mpfr_log1p>},
    {"asinhf({0})", 1, 4, ulps, {-100, 100}, of_x<mpfr_asinh>},
    {"acoshf({0})", 1, 4, ulps, {1, 1e6, near_one}, of_x<mpfr_acosh>},
    {"atanhf({0})", 1, 4, ulps, kUnit, of_x<mpfr_atanh>},
    {"powf({0}, {1})", 2, 10, ulps, {0, 100, power}, of_xy<mpfr_pow>},
    {"cbrtf({0})", 1, 4, ulps, kWide, of_x<mpfr_cbrt>},
    {"rcbrtf({0})", 1, 4, ulps, kWide, reciprocal_of<of_x<mpfr_cbrt>>},
    {"hypotf({0}, {1})", 2, 4, ulps, kWide, of_xy<mpfr_hypot>},
    {"rhypotf({0}, {1})", 2, 2, ulps, kWide, reciprocal_of<of_xy<mpfr_hypot>>},
    {"norm3df({0}, {1}, {2})", 3, 2, ulps, kWide, norm},
    {"rnorm3df({0}, {1}, {2})", 3, 2, ulps, kWide, reciprocal_of<norm>},
    {"erff({0})", 1, 4, ulps, {-4, 4}, of_x<mpfr_erf>},
    {"erfcf({0})", 1, 4, ulps, {-2, 10}, of_x<mpfr_erfc>},
    {"erfcxf({0})", 1, 3, ulps, {-9, 30}, scaled_erfc},
    {"normcdff({0})", 1, 3, ulps, {-14, 5}, normal_cdf},
    {"erfinvf({0})", 1, 4, ulps, kUnit, inverse_erf},
    {"erfcinvf({0})", 1, 3, ulps, {0, 2}, inverse_erfc},
    {"normcdfinvf({0})", 1, 3, ulps, {0, 1}, inverse_normal_cdf},
    {"tgammaf({0})", 1, 3, ulps, {-35, 35}, of_x<mpfr_gamma>},
    {"lgammaf({0})", 1, 1, ulps, {-10, 0, log_gamma_zero}, log_gamma},
    {"lgammaf({0})", 1, 1, absolute, {-20, 40}, log_gamma},
    {"cyl_bessel_i0f({0})", 1, 2, ulps, kExponent, modified_bessel<0>},
    {"cyl_bessel_i1f({0})", 1, 2, ulps, kExponent, modified_bessel<1>},
    {"j0f({0})", 1, 1, absolute, kWide, of_x<mpfr_j0>},
    {"j1f({0})", 1, 1, absolute, kWide, of_x<mpfr_j1>},
    {"y0f({0})", 1, 1, absolute, {0, 1e4}, of_x<mpfr_y0>},
    {"y1f({0})", 1, 1, absolute, {0, 1e4}, of_x<mpfr_y1>},
    {"jnf(bessel_order({1}), {0})", 2, 1, absolute, kWide, of_order<mpfr_jn>},
    {"ynf(bessel_order({1}), {0})", 2, 1, absolute, {0, 1e4}, of_order<mpfr_yn>},
};

}  // namespace

std::span<const Function> functions() { return kFunctions; }

const char* const kCallHelpers = R"(
#define INLINE __device__ __forceinline__
INLINE float remquo_remainder(float x, float y) { int quotient; return remquof(x, y, &quotient); }
INLINE float2 sincos_pair(float x) { float2 r; sincosf(x, &r.x, &r.y); return r; }
INLINE int bessel_order(float y) { return 2 + (__float_as_int(y) >> 20 & 7); }
)";

}  // namespace ffmafix::test::library_calls
