// Conversions, and the arithmetic on pairs of 16-bit floats that is built on them.

#include <algorithm>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/emulator/operations.hpp"

namespace ffmafix::emulator {
namespace {

/// Holds every 64-bit integer and every double exactly.
using Exact = long double;

struct IntegerType {
  isa::Modifier name;
  unsigned bits;
  bool is_signed;
};

IntegerType integer_type(const Execution& x) {
  constexpr IntegerType kTypes[] = {{"U8", 8, false},  {"S8", 8, true},    {"U16", 16, false},
                                    {"S16", 16, true}, {"U32", 32, false}, {"U64", 64, false},
                                    {"S64", 64, true}};
  const auto* type = std::ranges::find_if(kTypes, [&](const auto& t) { return x.has(t.name); });
  return type == std::end(kTypes) ? IntegerType{"S32", 32, true} : *type;
}

/// The `index`th floating-point type among the modifiers, else the last one, else F32.
isa::Modifier float_type(const Execution& x, unsigned index = 0) {
  isa::Modifier type = "F32";
  for (const isa::Modifier modifier : x.step.instruction.modifiers) {
    if (modifier != "F16" && modifier != "BF16" && modifier != "F32" && modifier != "F64") continue;
    type = modifier;
    if (index-- == 0) break;
  }
  return type;
}

const HalfFormat& half_format(const Execution& x) {
  return x.has("BF16") || x.has("BF16_V2") ? kBf16 : kF16;
}

/// The low (0) or the high (1) value of a pair, as its swizzle picks it.
PerLane<double> halves(Execution& x, int position, unsigned half) {
  const isa::Operand& source = x.operand(position);
  if (source.kind == isa::OperandKind::floating) {
    return broadcast(half_format(x).decode(x.operand(position + 1 - int(half)).value));
  }
  half = source.has("H0_H0") ? 0 : source.has("H1_H1") || source.has("H1") ? 1 : half;
  const Lanes bits = x.raw(position);
  PerLane<double> values{};
  for_each_lane(x.active, [&](unsigned lane) {
    const double value = half_format(x).decode(bits[lane] >> 16 * half);
    const double magnitude = source.absolute ? std::abs(value) : value;
    values[lane] = source.negated ? -magnitude : magnitude;
  });
  return values;
}

PerLane<double> read_float(Execution& x, isa::Modifier type) {
  if (type == "F64") return x.doubles(1);
  if (type != "F32") return halves(x, 1, 0);
  PerLane<double> values;
  std::ranges::copy(x.floats(1), values.begin());
  return values;
}

template <class Value>
void write_float(Execution& x, isa::Modifier type, Value value) {
  const bool flushes = x.has("FTZ");
  if (type == "F64") return x.write(0, [&](unsigned l) { return double(value(l)); });
  if (type == "F32") {
    return x.write(
        0, [&](unsigned l) { return flushes ? flushed(float(value(l))) : float(value(l)); });
  }
  x.write(0, [&](unsigned l) { return std::uint32_t{half_format(x).encode(double(value(l)))}; });
}

void float_to_float(Execution& x) {
  const PerLane<double> a = read_float(x, float_type(x, 1));
  const RoundingScope rounding(x.step.instruction);
  write_float(x, float_type(x), [&](unsigned l) { return a[l]; });
}

void round_float(Execution& x) {
  const PerLane<double> a = read_float(x, float_type(x));
  const bool is_double = x.has("F64");
  const RoundingScope rounding(x.step.instruction);
  write_float(x, float_type(x), [&](unsigned l) {
    return std::isnan(a[l]) && !is_double ? kCanonicalNan : std::nearbyint(a[l]);
  });
}

void float_to_integer(Execution& x) {
  const PerLane<double> a = read_float(x, float_type(x));
  const IntegerType type = integer_type(x);
  const Exact span = std::ldexp(Exact{1}, int(type.bits)), least = type.is_signed ? -span / 2 : 0;
  const std::uint64_t for_nan = x.has("NTZ") ? 0 : 1ULL << (type.bits - 1);
  const RoundingScope rounding(x.step.instruction);
  const auto convert = [&](unsigned l) {
    if (std::isnan(a[l])) return for_nan;
    const Exact value = std::clamp<Exact>(std::nearbyint(a[l]), least, least + span - 1);
    return type.is_signed ? std::uint64_t(std::int64_t(value)) : std::uint64_t(value);
  };
  if (type.bits == 64) return x.write(0, convert);
  x.write(0, [&](unsigned l) { return std::uint32_t(convert(l)); });
}

void integer_to_float(Execution& x) {
  const IntegerType type = integer_type(x);
  const isa::Operand& source = x.operand(1);
  const unsigned skipped = source.has("B3")                       ? 24
                           : source.has("B2") || source.has("H1") ? 16
                           : source.has("B1")                     ? 8
                                                                  : 0;
  const auto a = x.raw_pairs(1);
  const RoundingScope rounding(x.step.instruction);
  write_float(x, float_type(x), [&](unsigned l) {
    const unsigned unused = 64 - type.bits;
    const std::uint64_t top = a[l] >> skipped << unused;
    return type.is_signed ? Exact(std::int64_t(top) >> unused) : Exact(top >> unused);
  });
}

void pack_halves(Execution& x) {
  const auto high = x.floats(1), low = x.floats(2);
  const HalfFormat& format = half_format(x);
  const RoundingScope rounding(x.step.instruction);
  x.write(0, [&](unsigned l) {
    return std::uint32_t{format.encode(high[l])} << 16 | format.encode(low[l]);
  });
}

/// The positions of `count` sources from `first` on; an immediate pair takes two.
std::array<int, 3> half_sources(Execution& x, int first, unsigned count) {
  std::array<int, 3> positions{};
  for (unsigned i = 0; i < count; ++i) {
    positions[i] = first;
    first += x.operand(first).kind == isa::OperandKind::floating ? 2 : 1;
  }
  std::fill(positions.begin() + count, positions.end(), positions[0]);
  return positions;
}

using HalfPairs = std::array<PerLane<double>, 2>;

void write_halves(Execution& x, const HalfPairs& values) {
  const HalfFormat& format = half_format(x);
  x.write(0, [&](unsigned l) {
    return std::uint32_t{format.encode(values[1][l])} << 16 | format.encode(values[0][l]);
  });
}

void half_arithmetic(Execution& x, unsigned sources, double (*compute)(double, double, double)) {
  const auto at = half_sources(x, 1, sources);
  const bool saturates = x.has("SAT"), rectifies = x.has("RELU");
  HalfPairs results{};
  for (unsigned half = 0; half < 2; ++half) {
    const auto a = halves(x, at[0], half), b = halves(x, at[1], half), c = halves(x, at[2], half);
    for_each_lane(x.active, [&](unsigned l) {
      const double result = compute(a[l], b[l], c[l]);
      results[half][l] = saturates ? saturated(result) : rectifies && result <= 0 ? 0 : result;
    });
  }
  if (x.has("F32")) {
    return x.write(0, [&](unsigned l) {
      return std::isnan(results[0][l]) ? kCanonicalNan : float(results[0][l]);
    });
  }
  write_halves(x, results);
}

void half_add(Execution& x) {
  half_arithmetic(x, 2, [](double a, double b, double) { return a + b; });
}

void half_multiply(Execution& x) {
  half_arithmetic(x, 2, [](double a, double b, double) { return a * b; });
}

void half_multiply_add(Execution& x) {
  half_arithmetic(x, 3, [](double a, double b, double c) { return a * b + c; });
}

void half_min_max(Execution& x) {
  const auto at = half_sources(x, 1, 2);
  const Mask minimum = x.condition(-1);
  const bool keeps_nan = x.has("NAN");
  HalfPairs results{};
  for (unsigned half = 0; half < 2; ++half) {
    const auto a = halves(x, at[0], half), b = halves(x, at[1], half);
    for_each_lane(x.active, [&](unsigned l) {
      const double extreme = is_extreme(a[l], b[l], has_lane(minimum, l)) ? a[l] : b[l];
      results[half][l] = keeps_nan && std::isunordered(a[l], b[l]) ? kCanonicalNan : extreme;
    });
  }
  write_halves(x, results);
}

/// For the low and the high values: where the sources from `first` on compare as asked, combined
/// with the last operand.
std::array<Mask, 2> compare_halves(Execution& x, int first) {
  const auto at = half_sources(x, first, 2);
  const Comparison holds(x.step.instruction);
  std::array<Mask, 2> lanes{};
  for (unsigned half = 0; half < 2; ++half) {
    const auto a = halves(x, at[0], half), b = halves(x, at[1], half);
    lanes[half] = x.combine(lanes_where(x.active, [&](unsigned l) { return holds(a[l], b[l]); }),
                            x.condition(-1));
  }
  return lanes;
}

void half_set_predicate(Execution& x) {
  const std::array<Mask, 2> holds = compare_halves(x, 2);
  x.write_condition(0, holds[0]);
  x.write_condition(1, holds[1]);
}

void half_set(Execution& x) {
  const std::array<Mask, 2> holds = compare_halves(x, 1);
  const std::uint32_t truth = x.has("BF") ? half_format(x).encode(1) : 0xffff;
  x.write(0, [&](unsigned l) {
    return (has_lane(holds[1], l) ? truth << 16 : 0) | (has_lane(holds[0], l) ? truth : 0);
  });
}

constexpr Operation kConversionOperations[] = {
    {Opcode::f2f, float_to_float, "F16 BF16 F32 F64 FTZ RM RP RZ H1"},
    {Opcode::frnd, round_float, "F16 BF16 F64 FTZ FLOOR CEIL TRUNC H1"},
    {Opcode::f2i, float_to_integer,
     "U8 S8 U16 S16 U32 U64 S64 F16 BF16 F64 FTZ NTZ FLOOR CEIL TRUNC H1"},
    {Opcode::i2f, integer_to_float, "U8 S8 U16 S16 U32 U64 S64 F16 BF16 F64 RM RP RZ B1 B2 B3 H1"},
    {Opcode::i2fp, integer_to_float, "F32 U32 S32 RZ"},
    {Opcode::f2fp, pack_halves, "F16 BF16 F32 PACK_AB RZ"},
    {Opcode::hadd2, half_add, "BF16_V2 F32 SAT H0_H0 H1_H1"},
    {Opcode::hmul2, half_multiply, "BF16_V2 SAT H0_H0 H1_H1"},
    {Opcode::hfma2, half_multiply_add, "MMA BF16_V2 SAT RELU H0_H0 H1_H1"},
    {Opcode::hmnmx2, half_min_max, "BF16_V2 NAN H0_H0 H1_H1"},
    {Opcode::hset2, half_set,
     "BF16_V2 BF F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T AND OR XOR H0_H0 H1_H1"},
    {Opcode::hsetp2, half_set_predicate,
     "BF16_V2 F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T AND OR XOR H0_H0 H1_H1"},
};

}  // namespace

std::span<const Operation> conversion_operations() { return kConversionOperations; }

}  // namespace ffmafix::emulator
