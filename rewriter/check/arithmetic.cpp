#include "rewriter/check/arithmetic.hpp"

#include <bit>
#include <cmath>
#include <limits>

namespace ffmafix::check {
namespace {

using Inputs = std::array<std::uint64_t, 3>;

enum class Direction { nearest, down, up, toward_zero };

constexpr std::uint32_t kCanonicalNan = 0x7fffffff;
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

double as_double(std::uint64_t bits) { return std::bit_cast<double>(bits); }
std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }
Direction direction_of(const Term& term) { return Direction(kRounding.get(term.bits)); }
bool flushes(const Term& term) {
  return kFlushes.get(term.bits) != 0 || kZeroWins.get(term.bits) != 0;
}

double float_input(const Input& input, std::uint64_t bits, bool flush) {
  double value = std::bit_cast<float>(std::uint32_t(bits));
  if (flush && std::abs(value) < kSmallestNormal) value = std::copysign(0.0, value);
  if (input.absolute) value = std::abs(value);
  return input.negated ? -value : value;
}

/// Corrects a result that was rounded to nearest, and lies `error` below the exact one.
template <class Float>
Float round_in_direction(Float nearest, double error, Direction direction) {
  constexpr Float kInfinity = std::numeric_limits<Float>::infinity();
  if (direction == Direction::toward_zero)
    direction = std::signbit(nearest) ? Direction::up : Direction::down;
  if (direction == Direction::up && error > 0) return std::nextafter(nearest, kInfinity);
  if (direction == Direction::down && error < 0) return std::nextafter(nearest, -kInfinity);
  return nearest;
}

struct Sum {
  double nearest, error;
};

/// Knuth's two-sum. An exact zero from opposite signs is negative only when rounding down.
Sum exact_sum(double a, double b, Direction direction) {
  const double sum = direction == Direction::down ? -(-a - b) : a + b;
  const double part = sum - a;
  return {sum, std::isfinite(sum) ? (a - (sum - part)) + (b - part) : 0};
}

/// Rounded to odd, after which a rounding to fewer bits is as good as the only one.
double sticky_sum(double a, double b, Direction direction) {
  const auto [sum, error] = exact_sum(a, b, direction);
  if (error == 0 || bits_of(sum) % 2 != 0) return sum;
  return as_double((error > 0) == (sum > 0) ? bits_of(sum) + 1 : bits_of(sum) - 1);
}

float to_float(double value, Direction direction) {
  const auto nearest = float(value);
  return direction == Direction::nearest ? nearest
                                         : round_in_direction(nearest, value - nearest, direction);
}

/// The hardware decides on flushing after it has rounded to 24 bits.
std::uint32_t finish_float(const Term& term, double value) {
  float result = to_float(value, direction_of(term));
  if (flushes(term) && std::abs(to_float(2 * value, direction_of(term))) < 2 * kSmallestNormal) {
    result = std::copysign(0.0F, result);
  }
  if (kSaturates.get(term.bits) != 0) result = result > 0 ? std::min(result, 1.0F) : 0.0F;
  return std::isnan(result) ? kCanonicalNan : std::bit_cast<std::uint32_t>(result);
}

std::uint32_t float_arithmetic(const Term& term, const Inputs& inputs) {
  const auto input = [&](unsigned i) {
    return float_input(term.inputs[i], inputs[i], flushes(term));
  };
  const double a = input(0), b = input(1);
  if (term.op == Op::fadd) return finish_float(term, sticky_sum(a, b, direction_of(term)));
  const double product = kZeroWins.get(term.bits) != 0 && (a == 0 || b == 0) ? 0.0 : a * b;
  return finish_float(
      term, term.op == Op::fmul ? product : sticky_sum(product, input(2), direction_of(term)));
}

/// The comparison has a bit for each outcome: less, equal, greater and unordered.
bool compare(const Term& term, const Inputs& inputs) {
  const double a = float_input(term.inputs[0], inputs[0], false);
  const double b = float_input(term.inputs[1], inputs[1], false);
  const unsigned outcome = 3 - 3 * unsigned(a < b) - 2 * unsigned(a == b) - unsigned(a > b);
  const bool holds = (kComparison.get(term.bits) >> outcome & 1) != 0;
  const bool other = (inputs[2] != 0) != term.inputs[2].negated;
  const std::uint64_t combination = kCombination.get(term.bits);
  return combination == 0 ? holds && other : combination == 1 ? holds || other : holds != other;
}

std::uint32_t logic(std::uint32_t table, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t result = 0;
#pragma GCC unroll 8
  for (unsigned row = 0; row < 8; ++row) {
    const std::uint32_t is_in_table = -(table >> row & 1);
    result |= is_in_table & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

std::uint32_t permute(std::uint64_t bytes, std::uint64_t selector) {
  std::uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selector >>= 4) {
    const std::uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) == 0 ? byte : byte >= 0x80 ? 0xff : 0) << 8 * i;
  }
  return result;
}

std::uint32_t dot_product(const Term& term, const Inputs& inputs) {
  const auto part = [&](unsigned input, isa::Field is_signed, isa::Field field) {
    return is_signed.get(term.bits) != 0 ? std::uint32_t(field.get_signed(inputs[input]))
                                         : std::uint32_t(field.get(inputs[input]));
  };
  const std::uint64_t shape = kDotShape.get(term.bits);  // .4A, .2A.LO, none, .2A.HI
  const unsigned width = shape == 0 ? 8 : 16, first_byte = shape == 3 ? 2 : 0;
  auto sum = std::uint32_t(term.inputs[2].negated ? -inputs[2] : inputs[2]);
  for (unsigned i = 0; i < 32 / width; ++i) {
    sum += part(0, kSignedA, {width * i, width}) * part(1, kSignedB, {8 * (first_byte + i), 8});
  }
  return sum;
}

std::uint64_t double_arithmetic(const Term& term, double a, double b) {
  const Sum exact = term.op == Op::dadd ? exact_sum(a, b, direction_of(term))
                                        : Sum{a * b, std::fma(a, b, -(a * b))};
  return bits_of(round_in_direction(exact.nearest, exact.error, direction_of(term)));
}

/// An FMUL or FADD without a mode is the host's own.
bool is_plain(const Term& term) {
  return direction_of(term) == Direction::nearest && !flushes(term) &&
         kSaturates.get(term.bits) == 0;
}

std::uint32_t plain_arithmetic(const Term& term, std::uint64_t a, std::uint64_t b) {
  const auto signed_input = [](const Input& input, std::uint64_t bits) {
    constexpr std::uint32_t kSign = 0x80000000;
    return std::bit_cast<float>((std::uint32_t(bits) & ~(input.absolute * kSign)) ^
                                input.negated * kSign);
  };
  const float x = signed_input(term.inputs[0], a), y = signed_input(term.inputs[1], b);
  const float result = term.op == Op::fmul ? x * y : x + y;
  return std::isnan(result) ? kCanonicalNan : std::bit_cast<std::uint32_t>(result);
}

/// Gives `use` the term's operation as a function of its inputs, so that a batch decodes it once.
template <class Use>
void with_operation(const Term& term, Use use) {
  switch (term.op) {
    case Op::unknown: return use([](Inputs) { return 0; });
    case Op::immediate: return use([term](Inputs) { return term.bits; });
    case Op::fmul:
    case Op::fadd:
      if (is_plain(term))
        return use([term](Inputs in) { return plain_arithmetic(term, in[0], in[1]); });
      [[fallthrough]];
    case Op::ffma: return use([term](Inputs in) { return float_arithmetic(term, in); });
    case Op::compare: return use([term](Inputs in) { return compare(term, in); });
    case Op::logic:
      return use(
          [term](Inputs in) { return logic(kTruthTable.get(term.bits), in[0], in[1], in[2]); });
    case Op::is_nonzero: return use([](Inputs in) { return in[0] != 0; });
    case Op::select:
      return use(
          [term](Inputs in) { return (in[2] != 0) != term.inputs[2].negated ? in[0] : in[1]; });
    case Op::permute: return use([](Inputs in) { return permute(in[2] << 32 | in[0], in[1]); });
    case Op::dot_product: return use([term](Inputs in) { return dot_product(term, in); });
    case Op::any_lane:
      return use([term](Inputs in) { return (in[0] != 0) != term.inputs[0].negated; });
    case Op::widen:
      return use([term](Inputs in) { return bits_of(float_input(term.inputs[0], in[0], false)); });
    case Op::narrow: return use([term](Inputs in) { return finish_float(term, as_double(in[0])); });
    case Op::dmul:
    case Op::dadd:
      return use([term](Inputs in) {
        return double_arithmetic(term, as_double(in[0]), as_double(in[1]));
      });
    case Op::pair: return use([](Inputs in) { return in[1] << 32 | in[0]; });
    case Op::low: return use([](Inputs in) { return std::uint32_t(in[0]); });
    case Op::high: return use([](Inputs in) { return in[0] >> 32; });
  }
}

}  // namespace

std::uint64_t compute(const Term& term, Inputs inputs) {
  std::uint64_t result = 0;
  with_operation(term, [&](auto operation) { result = operation(inputs); });
  return result;
}

void compute(const Term& term, const Batch& a, const Batch& b, const Batch& c, Batch& result) {
  with_operation(term, [&](auto operation) {
    for (std::size_t i = 0; i < kBatchSize; ++i) result[i] = operation(Inputs{a[i], b[i], c[i]});
  });
}

}  // namespace ffmafix::check
