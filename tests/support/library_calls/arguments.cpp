#include "tests/support/library_calls/arguments.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace ffmafix::test::library_calls {
namespace {

/// Evenly over the range, or over the binades below one of its ends.
float draw_in_range(const Domain& domain, Random& random) {
  const double value = random.between(domain.low, domain.high);
  return float(random.one_in(2) ? value : value * std::exp2(random.between(-20, 0)));
}

float nudged(double value, unsigned ulps, Random& random) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(float(value)) +
                              random.below(2 * ulps + 1) - ulps);
}

float any_float(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float kEdges[] = {0, -0.0F, 1, -1, Limits::min(), Limits::max(), Limits::infinity()};
  return random.one_in(4) ? kEdges[random.below(std::size(kEdges))]
                          : std::bit_cast<float>(random.bits());
}

/// Solves y * q = x * 2^25 + 1 in integers, with q of 25 bits and odd: the middle of two floats.
Arguments draw_quotient_tie(Random& random) {
  constexpr std::uint64_t kModulus = 1 << 25;
  for (;;) {
    const std::uint64_t y = 1 << 23 | random.below(1 << 23) | 1;
    std::uint64_t inverse = y;
    for (int step = 0; step < 4; ++step) inverse *= 2 - y * inverse;
    const std::uint64_t q = (random.one_in(2) ? inverse : -inverse) % kModulus;
    if (q < kModulus / 2) continue;
    const std::uint64_t x = (y * q + 1) / kModulus;
    return {std::ldexp(float(x), -int(random.below(32))),
            std::ldexp(float(y), -int(random.below(32)))};
  }
}

/// Of many arguments, the one whose result is closest to the middle between two floats.
float nearest_to_tie(double (*function)(double), const Domain& domain, Random& random) {
  const auto distance = [&](float x) {
    constexpr std::int64_t kUlp = 1 << 29;
    return std::abs((std::bit_cast<std::int64_t>(function(x)) & (kUlp - 1)) - kUlp / 2);
  };
  float best = draw_in_range(domain, random);
  for (float x = best, last = std::bit_cast<float>(std::bit_cast<int>(x) + 128); x != last;) {
    x = std::nextafter(x, last);
    if (distance(x) < distance(best)) best = x;
  }
  return best;
}

}  // namespace

Arguments draw_arguments(const Domain& domain, Random& random) {
  constexpr double kLogGammaZeros[] = {-2.45702474, -2.74768265, -3.14358089, -3.95529428};
  Arguments arguments{draw_in_range(domain, random), draw_in_range(domain, random),
                      draw_in_range(domain, random)};
  auto& [x, y, z] = arguments;
  if (random.one_in(24)) return {any_float(random), random.one_in(2) ? any_float(random) : y, z};
  if (domain.hard == Draw::power) {
    if (random.one_in(4)) x = nudged(1, 1 << 20, random);
    y = float(random.between(-130, 130) / std::log2(x));
  }
  if (random.one_in(2)) return arguments;
  switch (domain.hard) {
    case Draw::in_range:
    case Draw::power: break;
    case Draw::near_one: x = nudged(1, 1U << random.below(23), random); break;
    case Draw::angle:
      x = random.one_in(4) ? float(std::exp2(random.between(16, 127)))
                           : nudged(random.below(67000) * std::numbers::pi / 2 + 1e-9, 2, random);
      break;
    case Draw::quotient_tie: return draw_quotient_tie(random);
    case Draw::reciprocal_tie:
      x = nearest_to_tie([](double v) { return 1 / v; }, domain, random);
      break;
    case Draw::root_tie:
      x = nearest_to_tie([](double v) { return std::sqrt(v); }, domain, random);
      break;
    case Draw::near_multiple:
      x = nudged(std::ceil(std::exp2(random.between(0, 40))) * y / 2, 1, random);
      break;
    case Draw::log_gamma_zero: x = nudged(kLogGammaZeros[random.below(4)], 3, random); break;
  }
  return arguments;
}

}  // namespace ffmafix::test::library_calls
