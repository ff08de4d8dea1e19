#pragma once

#include <array>
#include <cstdint>
#include <random>

/// Seeded arguments for library functions, with many of the hard ones.
namespace ffmafix::test::library_calls {

/// Gives the same numbers with every standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  std::uint32_t bits() { return engine_(); }
  unsigned below(std::size_t bound) { return bits() % bound; }
  bool one_in(unsigned count) { return below(count) == 0; }
  double between(double low, double high) { return low + (high - low) * bits() * 0x1p-32; }

 private:
  std::mt19937 engine_;
};

/// x, y and z. Those that a function lacks mean nothing.
using Arguments = std::array<float, 3>;

enum class Draw {
  in_range,
  near_one,
  angle,           ///< large, or next to a multiple of pi/2
  quotient_tie,    ///< x / y lies next to the middle between two floats
  reciprocal_tie,  ///< and so does 1 / x
  root_tie,        ///< and the root of x
  near_multiple,   ///< x lies next to a multiple of y / 2
  power,           ///< x to the y is anywhere from underflow to overflow
  log_gamma_zero,  ///< next to a negative zero of lgamma, where stock's error is worst
};

struct Domain {
  double low, high;
  Draw hard = Draw::in_range;
};

/// From the range, from the hard cases, and now and then any float at all.
Arguments draw_arguments(const Domain& domain, Random& random);

}  // namespace ffmafix::test::library_calls
