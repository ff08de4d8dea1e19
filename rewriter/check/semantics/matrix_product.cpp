#include "rewriter/check/semantics/matrix_product.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "rewriter/check/semantics/warp_formula.hpp"

namespace ffmafix::check {
namespace {

using Shape = MatrixSite::Shape;

double value_of_element(Element element, std::uint32_t bits) {
  switch (element) {
    case Element::u8: return std::uint8_t(bits);
    case Element::s8: return std::int8_t(bits);
    case Element::s32: return std::int32_t(bits);
    case Element::f16: return half_value(std::uint16_t(bits));
    case Element::bf16: return std::bit_cast<float>(bits << 16);
    case Element::tf32: return std::bit_cast<float>(bits & 0xffffe000);
    case Element::f32: break;
  }
  return std::bit_cast<float>(bits);
}

/// Draws the operands of one batch.
class MatrixSamples {
 public:
  explicit MatrixSamples(const Shape& shape) : shape_(shape) {}

  /// Batches take turns: ordinary values, any scale, sparse ones, and infinities and NaN.
  WarpFormula::Operands draw(unsigned batch) {
    kind_ = batch % 4;
    const int range = kind_ == 0 || kind_ == 3 ? 0 : shape_.a == Element::f16 ? 16 : 128;
    const int a_scale = between(-range, range);
    const int b_scale = std::clamp(between(-range, range), -140 - a_scale, 100 - a_scale);
    WarpFormula::Operands operands;
    for (unsigned i = 0; i < operands.size(); ++i) {
      for (std::uint64_t& lane : operands[i]) {
        lane = i < MatrixSite::kB   ? word(shape_.a, a_scale)
               : i < MatrixSite::kC ? word(shape_.b, b_scale)
                                    : word(shape_.sums, a_scale + b_scale);
      }
    }
    return operands;
  }

 private:
  std::uint32_t any() { return std::uint32_t(dice_()); }
  int between(int least, int most) { return least + int(any() % unsigned(most - least + 1)); }

  std::uint32_t word(Element element, int scale) {
    if (element <= Element::s8) return any();
    // Near 0, the limits and half of those, at any distance.
    if (element == Element::s32) return (any() << 30) + (std::int32_t(any()) >> between(0, 24));
    if (bits_of(element) == 32) return real(8, 23, scale);
    const int exponent_bits = element == Element::f16 ? 5 : 8;
    const std::uint32_t low = real(exponent_bits, 15 - exponent_bits, scale);
    return low | real(exponent_bits, 15 - exponent_bits, scale) << 16;
  }

  std::uint32_t real(int exponent_bits, int fraction_bits, int scale) {
    const int special = (1 << exponent_bits) - 1;
    const std::uint32_t sign = any() % 2 << (exponent_bits + fraction_bits);
    const std::uint32_t fraction = any() >> (32 - fraction_bits);
    if (kind_ >= 2 && any() % 2 == 0) return sign;
    if (kind_ == 3 && any() % 32 == 0)
      return sign | special << fraction_bits | (any() % 4 == 0 ? fraction : 0);
    const int exponent = std::clamp(special / 2 + scale + between(-3, 2), 0, special - 1);
    return sign | exponent << fraction_bits | fraction;
  }

  const Shape shape_;
  std::mt19937 dice_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the check must be repeatable
  unsigned kind_ = 0;
};

struct ExactSum {
  double value;
  double size;  ///< the sum of the finite terms' magnitudes
};

/// The `index`th of the sums that lane `lane` of a batch has.
ExactSum exact_sum_at(const Shape& shape, const WarpFormula::Operands& operands, unsigned lane,
                      unsigned index) {
  constexpr unsigned kQuad = 4, kTileRows = 8;
  const unsigned warp = lane - lane % kLanes, width = bits_of(shape.a), in_word = 32 / width;
  const unsigned row = lane % kLanes / kQuad, column = lane % kQuad * 2 + index % 2;
  const unsigned sum_shift = index * bits_of(shape.sums);
  const double addend = value_of_element(
      shape.sums, std::uint32_t(operands[MatrixSite::kC + sum_shift / 32][lane] >> sum_shift % 32));
  ExactSum sum{addend, std::isfinite(addend) ? std::abs(addend) : 0};
  for (unsigned k = 0; k < shape.depth; ++k) {
    const unsigned tile = k / (kQuad * in_word), word = k / in_word % kQuad,
                   shift = k % in_word * width;
    const Batch& a = operands[MatrixSite::kA + tile * (shape.rows / kTileRows) + index / 2];
    const Batch& b = operands[MatrixSite::kB + tile];
    const double product =
        value_of_element(shape.a, std::uint32_t(a[warp + kQuad * row + word] >> shift)) *
        value_of_element(shape.b, std::uint32_t(b[warp + kQuad * column + word] >> shift));
    sum.value += product;
    if (std::isfinite(product)) sum.size += std::abs(product);
  }
  return sum;
}

bool is_right_element(const Shape& shape, const ExactSum& exact, double found) {
  if (shape.sums == Element::s32) {
    return found == (shape.saturates ? std::clamp<double>(exact.value, INT32_MIN, INT32_MAX)
                                     : std::int32_t(std::int64_t(exact.value)));
  }
  constexpr double kFloatOverflow = 0x1p127, kHalfOverflow = 65520;
  if (exact.size >= kFloatOverflow) return true;
  if (std::isnan(exact.value)) return std::isnan(found);
  if (std::isinf(exact.value)) return found == exact.value;
  double bound = (shape.depth + 1) * (0x1p-24 * exact.size + 0x1p-149);
  if (shape.sums == Element::f16) {
    const double largest = std::abs(exact.value) + bound;
    if (std::isinf(found)) return largest >= kHalfOverflow && (found > 0) == (exact.value > 0);
    bound += std::max(std::ldexp(1.0, std::ilogb(largest) - 11), 0x1p-25);
  }
  return std::abs(found - exact.value) <= bound;
}

bool agrees_with_plain_loop(const MatrixSite& site, const WarpFormula& formula) {
  constexpr unsigned kBatches = 128;
  const Shape& shape = site.shape;
  const unsigned width = bits_of(shape.sums), in_word = 32 / width;
  MatrixSamples samples(shape);
  for (unsigned batch = 0; batch < kBatches; ++batch) {
    WarpFormula::Operands operands = samples.draw(batch);
    const std::optional<Batch> found = formula.run(operands);
    if (!found) return false;
    for (unsigned lane = 0; lane < kBatchSize; ++lane) {
      for (unsigned i = 0; i < in_word; ++i) {
        const ExactSum exact = exact_sum_at(shape, operands, lane, site.part * in_word + i);
        const auto bits = std::uint32_t((*found)[lane] >> i * width);
        if (!is_right_element(shape, exact, value_of_element(shape.sums, bits))) return false;
      }
    }
  }
  return true;
}

std::optional<Acceptance> is_product(const Site& site, Memo& memo, bool of_integers) {
  if (site.matrix == nullptr || (site.matrix->shape.sums == Element::s32) != of_integers)
    return std::nullopt;
  const WarpFormula formula(site);
  const auto agrees = [&] { return agrees_with_plain_loop(*site.matrix, formula); };
  if (!formula.is_closed() || !memo.holds(formula.key(), agrees)) return std::nullopt;
  return Acceptance{};
}

}  // namespace

std::optional<Acceptance> is_integer_product(const Site& site, Memo& memo) {
  return is_product(site, memo, true);
}

std::optional<Acceptance> is_float_product(const Site& site, Memo& memo) {
  return is_product(site, memo, false);
}

}  // namespace ffmafix::check
