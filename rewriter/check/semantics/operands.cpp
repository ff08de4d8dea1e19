#include "rewriter/check/semantics/operands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace ffmafix::check {
namespace {

constexpr unsigned kRandomOperands = 3072, kNearTies = 512;
constexpr std::uint32_t kSign = 0x80000000, kFraction = 0x007fffff;
constexpr int kFractionBits = 23, kBias = 127;

// Zero twice, for its signs; the least subnormal and normal; one; the largest; infinity; a NaN.
constexpr std::uint32_t kSpecials[] = {0,          0,          1,          0x00800000,
                                       0x3f800000, 0x7f7fffff, 0x7f800000, 0x7fc00000};

class Dice {
 public:
  std::uint32_t bits() { return std::uint32_t(engine_()); }
  int between(int low, int high) { return low + int(bits() % unsigned(high - low + 1)); }

  /// Runs of equal bits give products that lie just beside a tie.
  std::uint32_t fraction() {
    const std::uint32_t bit = 1U << between(0, kFractionBits - 1),
                        other = 1U << between(0, kFractionBits - 1);
    const std::uint32_t choices[] = {bits(),      bits(),        bit,
                                     bit | other, -bit,          ~bit,
                                     bit - 1,     bits() & -bit, bits() << between(10, 13)};
    return choices[bits() % std::size(choices)] & kFraction;
  }

  std::uint32_t number(int exponent, std::uint32_t fraction) {
    const float magnitude = std::ldexp(std::bit_cast<float>(kBias << kFractionBits | fraction),
                                       std::min(exponent, kBias));
    return std::bit_cast<std::uint32_t>(magnitude) | (bits() & kSign);
  }

 private:
  std::mt19937 engine_;
};

int exponent_of(double value) { return std::isnormal(value) ? std::ilogb(value) : 0; }

std::uint32_t addend_for(double product, Dice& dice) {
  const int exponent = exponent_of(product);
  // The addend that takes the sum to `aim` beyond the rounded product, or a float beside it.
  const auto beside = [&](double aim) {
    return std::bit_cast<std::uint32_t>(float(aim + (float(product) - product))) +
           dice.between(-1, 1);
  };
  switch (dice.between(0, 10)) {
    case 5: return beside(0);
    case 6: return beside(std::bit_cast<float>(dice.number(exponent - dice.between(24, 25), 0)));
    case 7:
      return beside(double{std::bit_cast<float>(dice.number(exponent + dice.between(-2, 3), 0))} -
                    float(product));
    case 0: return beside(-double{float(product)});
    case 1:
    case 2: return dice.number(exponent + dice.between(23, 25), dice.fraction());
    case 3: return dice.number(exponent - dice.between(22, 70), dice.fraction());
    case 4: return dice.bits() % 2 == 0 ? dice.bits() : dice.bits() & kSign;
    default: return dice.number(exponent + dice.between(-25, 25), dice.fraction());
  }
}

Operands random_operands(std::optional<std::uint32_t> fixed_b, Dice& dice) {
  const int ranges[][2] = {{-40, 40},   {-40, 40},  {-160, -120}, {-102, -96},
                           {-100, -70}, {100, 129}, {-127, -125}};
  const auto& [low, high] = ranges[dice.bits() % std::size(ranges)];
  const int exponent = dice.between(low, high);
  const std::uint32_t b = fixed_b.value_or(
      dice.number(dice.between(std::max(exponent - 127, -149), std::min(exponent + 149, 127)),
                  dice.fraction()));
  const double factor = std::bit_cast<float>(b);
  // With the reciprocal's fraction, the product lies just beside a power of two.
  const std::uint32_t fraction =
      dice.between(0, 3) == 0
          ? std::bit_cast<std::uint32_t>(float(std::ldexp(1, exponent_of(factor)) / factor)) &
                kFraction
          : dice.fraction();
  const std::uint32_t a = dice.number(exponent - exponent_of(factor), fraction);
  return {a, b, addend_for(std::bit_cast<float>(a) * factor, dice)};
}

/// An odd number's inverse modulo 2^32, by Newton's iteration.
std::uint32_t inverse_of(std::uint32_t odd) {
  std::uint32_t inverse = odd;
  for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

/// A product with a long run of equal bits above its last few, and an addend so large that the run
/// begins with half of the sum's last place. Only those few bits then decide the rounding.
Operands near_tie(std::optional<std::uint32_t> fixed_b, Dice& dice) {
  const int product_exponent =
      dice.between(0, 1) == 0 ? dice.between(-9, 9) : dice.between(-100, -85);
  const int step = dice.between(0, 11);
  const bool is_conjugate = !fixed_b && dice.between(0, 1) == 0;  // (1 + x)(1 - x)
  const std::uint32_t b = fixed_b.value_or(dice.number(
      dice.between(-9, 9), is_conjugate ? -(2U << step) & kFraction : dice.bits() & kFraction));
  const std::uint32_t significand = (b & kFraction) | (kFraction + 1);
  const std::uint32_t fraction =
      is_conjugate ? 1U << step
                   : dice.between(-3, 3) * inverse_of(significand >> std::countr_zero(significand));
  const std::uint32_t a =
      dice.number(product_exponent - exponent_of(std::bit_cast<float>(b)), fraction & kFraction);
  const auto product = float(double{std::bit_cast<float>(a)} * std::bit_cast<float>(b));
  const int zeros = std::countr_zero(std::bit_cast<std::uint32_t>(product) | (kFraction + 1));
  return {a, b, dice.number(exponent_of(product) + zeros + 1, dice.fraction())};
}

}  // namespace

std::vector<Operands> hard_operands(std::optional<std::uint32_t> fixed_b) {
  Dice dice;
  std::vector<Operands> list;
  const auto with_any_sign = [&](std::uint32_t bits) { return bits | (dice.bits() & kSign); };
  for (const std::uint32_t a : kSpecials) {
    for (const std::uint32_t b : kSpecials) {
      for (const std::uint32_t c : kSpecials)
        list.push_back({with_any_sign(a), with_any_sign(b), with_any_sign(c)});
      if (fixed_b) break;
    }
  }
  // Each constant factor has code of its own, and a math function has dozens.
  const unsigned share = fixed_b ? 8 : 1;
  for (unsigned i = 0; i < kRandomOperands / share; ++i)
    list.push_back(random_operands(fixed_b, dice));
  for (unsigned i = 0; i < kNearTies / share; ++i) list.push_back(near_tie(fixed_b, dice));
  return list;
}

void MixedOperands::draw(std::span<std::uint32_t> operands) {
  const auto bits = [&] { return std::uint32_t(engine_()); };
  const auto beside = [&](std::uint32_t value) {
    const std::uint32_t choices[] = {value, value, value + 1, value - 1, value ^ kSign, -value};
    return choices[bits() % std::size(choices)];
  };
  const auto one = [&](std::span<const std::uint32_t> earlier) -> std::uint32_t {
    const std::uint32_t any = bits();
    switch (bits() % 10) {
      case 0:
      case 1: return beside(kSpecials[any % std::size(kSpecials)] | (any & kSign));
      case 2: return literals_.empty() ? any : beside(literals_[any % literals_.size()]);
      case 3: return earlier.empty() ? any : beside(earlier[any % earlier.size()]);
      case 4: return any % 132 - 66;
      case 5: return beside(1U << any % 32);
      case 6:
      case 7: return (any & (kSign | kFraction)) | (kBias - 16 + bits() % 48) << kFractionBits;
      default: return any;
    }
  };
  for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = one(operands.first(i));
}

}  // namespace ffmafix::check
