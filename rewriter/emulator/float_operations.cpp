#include <cfloat>
#include <numbers>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/emulator/operations.hpp"

namespace ffmafix::emulator {
namespace {

constexpr std::uint32_t kDefectiveBit = 1U << 20;

/// Flushing looks at the result as rounded to 24 bits, so it also takes some of those that gradual
/// underflow would round up to the least normal. Only a product can come that close.
float flush_boundary(const Execution& x, float result, float doubled_result) {
  const bool flushes = x.has("FTZ") || x.has("FMZ");
  return flushes && std::abs(doubled_result) < 2 * FLT_MIN ? result * 0 : result;
}

/// Writes an FP32 result with its modifiers.
template <class Compute>
void write_arithmetic(Execution& x, Compute compute, std::uint32_t flipped_bits = 0) {
  const RoundingScope rounding(x.step.instruction);
  const bool flushes = x.has("FTZ") || x.has("FMZ"), saturates = x.has("SAT");
  x.write(0, [&](unsigned lane) {
    float result = compute(lane);
    if (flushes) result = flushed(result);
    if (saturates) result = saturated(result);
    return std::bit_cast<std::uint32_t>(std::isnan(result) ? kCanonicalNan : result) ^ flipped_bits;
  });
}

/// The factors of FMUL or FFMA. Under .FMZ, zero times anything is +0.
std::pair<PerLane<float>, PerLane<float>> factors(Execution& x) {
  PerLane<float> a = x.floats(1), b = x.floats(2);
  for_each_lane(x.has("FMZ") ? x.active : 0, [&](unsigned lane) {
    if (a[lane] == 0 || b[lane] == 0) a[lane] = b[lane] = 0;
  });
  return {a, b};
}

void float_add(Execution& x) {
  const auto a = x.floats(1), b = x.floats(2);
  write_arithmetic(x, [&](unsigned l) { return a[l] + b[l]; });
}

struct Scale {
  isa::Modifier name;
  double value;
};

void float_multiply(Execution& x) {
  constexpr Scale kScales[] = {{"D8", 0.125}, {"D4", 0.25}, {"D2", 0.5},
                               {"M2", 2},     {"M4", 4},    {"M8", 8}};
  double scale = 1;
  for (const auto& [name, value] : kScales) scale *= x.has(name) ? value : 1;
  const auto ab = factors(x);
  write_arithmetic(x, [&](unsigned l) {
    const double product = scale * ab.first[l] * ab.second[l];
    const auto result = float(product);
    return std::abs(result) == FLT_MIN ? flush_boundary(x, result, float(2 * product)) : result;
  });
}

void float_multiply_add(Execution& x) {
  const auto ab = factors(x);
  const auto c = x.floats(3);
  x.device.run.ffma += std::popcount(x.active);
  write_arithmetic(
      x,
      [&](unsigned l) {
        const float a = ab.first[l], b = ab.second[l], result = std::fma(a, b, c[l]);
        return std::abs(result) == FLT_MIN ? flush_boundary(x, result, std::fma(2 * a, b, 2 * c[l]))
                                           : result;
      },
      x.device.ffma == Ffma::defective ? kDefectiveBit : 0);
}

template <class Float>
Mask compare_lanes(Execution& x, const PerLane<Float>& a, const PerLane<Float>& b) {
  const Comparison holds(x.step.instruction);
  return lanes_where(x.active, [&](unsigned l) { return holds(a[l], b[l]); });
}

void float_set_predicate(Execution& x) {
  x.write_comparison(compare_lanes(x, x.floats(2), x.floats(3)), 4);
}

void float_set(Execution& x) {
  const Mask holds = x.combine(compare_lanes(x, x.floats(1), x.floats(2)), x.condition(3));
  x.write(0, [&](unsigned l) { return has_lane(holds, l) ? 1.0F : 0.0F; });
}

void float_select(Execution& x) {
  const auto a = std::bit_cast<Lanes>(x.floats(1)), b = std::bit_cast<Lanes>(x.floats(2));
  const Mask first = x.condition(3);
  x.write(0, [&](unsigned l) { return has_lane(first, l) ? a[l] : b[l]; });
}

void float_min_max(Execution& x) {
  const auto a = x.floats(1), b = x.floats(2);
  const Mask minimum = x.condition(3);
  const bool keeps_nan = x.has("NAN");
  write_arithmetic(x, [&](unsigned l) {
    if (keeps_nan && std::isunordered(a[l], b[l])) return kCanonicalNan;
    return is_extreme(a[l], b[l], has_lane(minimum, l)) ? a[l] : b[l];
  });
}

/// Sends a division to its slow path, which is right for all operands, more often than a card does.
void check_division(Execution& x) {
  const auto a = x.floats(1), b = x.floats(2);
  const auto is_extreme = [](float v) {
    return !(std::abs(v) > 0x1p-60F && std::abs(v) < 0x1p60F);
  };
  x.write_condition(
      0, lanes_where(x.active, [&](unsigned l) { return is_extreme(a[l]) || is_extreme(b[l]); }));
}

struct SpecialFunction {
  isa::Modifier name;
  double (*compute)(double);
  std::optional<isa::Modifier> on_upper_half = std::nullopt;  ///< of a binary64
};

constexpr double kTurnInRadians = 2 * std::numbers::pi;
constexpr SpecialFunction kSpecialFunctions[] = {
    {"RCP", [](double v) { return 1 / v; }, isa::Modifier("RCP64H")},
    {"RSQ", [](double v) { return 1 / std::sqrt(v); }, isa::Modifier("RSQ64H")},
    {"SQRT", [](double v) { return std::sqrt(v); }},
    {"EX2", [](double v) { return std::exp2(v); }},
    {"LG2", [](double v) { return std::log2(v); }},
    {"SIN", [](double v) { return std::sin(kTurnInRadians * std::fmod(v, 1)); }},
    {"COS", [](double v) { return std::cos(kTurnInRadians * std::fmod(v, 1)); }},
    {"TANH", [](double v) { return std::tanh(v); }},
};

/// Rounds the true value, where a card interpolates in tables.
void special_function(Execution& x) {
  const PerLane<float> a = x.floats(1);
  for (const auto& [name, compute, on_upper_half] : kSpecialFunctions) {
    const auto function = compute;
    if (x.has(name)) {
      return write_arithmetic(x,
                              [&](unsigned l) { return flushed(float(function(flushed(a[l])))); });
    }
    if (!on_upper_half || !x.has(*on_upper_half)) continue;
    const Lanes high =
        x.operand(1).kind == isa::OperandKind::floating ? x.raw(1, 1) : std::bit_cast<Lanes>(a);
    return x.write(0, [&](unsigned l) {
      const auto flush = [](double v) { return std::isnormal(v) || !std::isfinite(v) ? v : v * 0; };
      const double result =
          flush(function(flush(std::bit_cast<double>(std::uint64_t{high[l]} << 32))));
      return std::uint32_t(std::bit_cast<std::uint64_t>(result) >> 32);
    });
  }
  x.unsupported();
}

void double_add(Execution& x) {
  const auto a = x.doubles(1), b = x.doubles(2);
  const RoundingScope rounding(x.step.instruction);
  x.write(0, [&](unsigned l) { return a[l] + b[l]; });
}

void double_multiply(Execution& x) {
  const auto a = x.doubles(1), b = x.doubles(2);
  const RoundingScope rounding(x.step.instruction);
  x.write(0, [&](unsigned l) { return a[l] * b[l]; });
}

void double_multiply_add(Execution& x) {
  const auto a = x.doubles(1), b = x.doubles(2), c = x.doubles(3);
  const RoundingScope rounding(x.step.instruction);
  x.write(0, [&](unsigned l) { return std::fma(a[l], b[l], c[l]); });
}

void double_set_predicate(Execution& x) {
  const auto a = x.doubles(2), b = x.doubles(3);
  const bool minimum = x.has("MIN");
  if (!minimum && !x.has("MAX")) return x.write_comparison(compare_lanes(x, a, b), 4);
  x.write_condition(
      1, lanes_where(x.active, [&](unsigned l) { return std::isnan(a[l]) && std::isnan(b[l]); }));
  x.write_condition(
      0, lanes_where(x.active, [&](unsigned l) { return is_extreme(a[l], b[l], minimum); }));
}

constexpr Operation kFloatOperations[] = {
    {Opcode::fadd, float_add, "FTZ RM RP RZ SAT"},
    {Opcode::fmul, float_multiply, "FTZ FMZ RM RP RZ SAT D2 D4 D8 M2 M4 M8"},
    {Opcode::ffma, float_multiply_add, "FTZ FMZ RM RP RZ SAT"},
    {Opcode::fsetp, float_set_predicate,
     "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T FTZ AND OR XOR"},
    {Opcode::fset, float_set,
     "BF F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T FTZ AND OR XOR"},
    {Opcode::fsel, float_select, "FTZ"},
    {Opcode::fmnmx, float_min_max, "FTZ NAN"},
    {Opcode::fchk, check_division, ""},
    {Opcode::mufu, special_function, "RCP RSQ SQRT EX2 LG2 SIN COS TANH RCP64H RSQ64H"},
    {Opcode::dadd, double_add, "RM RP RZ"},
    {Opcode::dmul, double_multiply, "RM RP RZ"},
    {Opcode::dfma, double_multiply_add, "RM RP RZ"},
    {Opcode::dsetp, double_set_predicate,
     "MIN LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU MAX AND OR XOR"},
};

}  // namespace

std::span<const Operation> float_operations() { return kFloatOperations; }

}  // namespace ffmafix::emulator
