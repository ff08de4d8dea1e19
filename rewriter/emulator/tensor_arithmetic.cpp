#include "rewriter/emulator/tensor_arithmetic.hpp"

#include <algorithm>
#include <limits>

#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::emulator {
namespace {

/// A value, and the exponent by which it is aligned. A product's significand may reach 4.
struct Term {
  double value = 0;
  int exponent = 0;
};

Term term_of(std::uint32_t bits, TensorFormat format) {
  constexpr std::uint32_t kTf32Bits = 0xffffe000;
  const double value = format == TensorFormat::f16    ? kF16.decode(bits)
                       : format == TensorFormat::bf16 ? kBf16.decode(bits)
                       : format == TensorFormat::tf32 ? std::bit_cast<float>(bits & kTf32Bits)
                                                      : std::bit_cast<float>(bits);
  const int smallest = format == TensorFormat::f16 ? -14 : -126;
  const bool has_exponent = value != 0 && std::isfinite(value);
  return {value, has_exponent ? std::max(std::ilogb(value), smallest) : smallest};
}

/// Each term is cut to `fraction_bits` below the largest exponent. Their sum is then exact.
double aligned_sum(std::span<const Term> terms, int fraction_bits, int least_exponent) {
  int largest = least_exponent;
  for (const Term& term : terms) {
    if (term.value != 0) largest = std::max(largest, term.exponent);
  }
  const double unit = std::ldexp(1.0, largest - fraction_bits);
  double units = 0;
  for (const Term& term : terms) units += std::trunc(term.value / unit);
  return units * unit;
}

/// FP16 is rounded to nearest. FP32 is cut, but overflows to infinity. What underflows is +0.
std::uint32_t sum_bits(double sum, TensorFormat format) {
  if (std::abs(sum) < 0x1p-149 || (format == TensorFormat::f16 && std::abs(sum) <= 0x1p-25))
    return 0;
  if (format == TensorFormat::f16) return kF16.encode(sum);
  if (std::isnan(sum)) return std::bit_cast<std::uint32_t>(kCanonicalNan);
  const float sign = std::signbit(sum) ? -1 : 1;
  if (std::abs(sum) >= 0x1p128)
    return std::bit_cast<std::uint32_t>(sign * std::numeric_limits<float>::infinity());
  const auto nearest = float(std::min<double>(std::abs(sum), std::numeric_limits<float>::max()));
  return std::bit_cast<std::uint32_t>(sign * nearest) - (nearest > std::abs(sum) ? 1 : 0);
}

}  // namespace

std::uint32_t tensor_dot_product(isa::Arch arch, TensorFormat factors, TensorFormat sums,
                                 std::span<const std::uint32_t> a, std::span<const std::uint32_t> b,
                                 std::uint32_t c) {
  constexpr std::size_t kMostProducts = 16;
  const isa::TensorSums adder = isa::facts_of(arch).tensor_sums;
  const std::size_t at_once = adder.products / (factors == TensorFormat::tf32 ? 2 : 1);
  // However small the terms, the adder aligns them no lower than this.
  const int least_exponent = sums == TensorFormat::f16 ? -21 : -108 - int(adder.fraction_bits);
  for (std::size_t first = 0; first < a.size(); first += at_once) {
    std::array<Term, kMostProducts + 1> terms{term_of(c, sums)};
    std::size_t count = 1;
    for (std::size_t k = first; k < std::min(first + at_once, a.size()); ++k) {
      const Term x = term_of(a[k], factors), y = term_of(b[k], factors);
      terms[count++] = {x.value * y.value, x.exponent + y.exponent};
    }
    c = sum_bits(
        aligned_sum(std::span(terms).first(count), int(adder.fraction_bits), least_exponent), sums);
  }
  return c;
}

}  // namespace ffmafix::emulator
