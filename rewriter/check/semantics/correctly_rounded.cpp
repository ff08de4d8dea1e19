#include "rewriter/check/semantics/correctly_rounded.hpp"

#include <algorithm>

#include "rewriter/check/semantics/operand_sources.hpp"

namespace ffmafix::check {
namespace {

constexpr unsigned kRoundedBatches = 24;

/// What FCHK lets through, by exponents.
bool passes_fchk(float a, float b) {
  if (!std::isnormal(a) || !std::isnormal(b)) return false;
  const int above = std::ilogb(a), below = std::ilogb(b);
  return above >= -102 && below >= -125 && below <= 124 && above - below >= -124 &&
         above - below <= 126;
}

/// Moves a MUFU's results by up to `ulps`. With 1, a reciprocal stays within 1 ulp of the truth.
Trial::Perturb inaccurate_mufu(Floats& floats, int ulps) {
  return [&floats, ulps](const Term& term, const Batch& arguments, Batch& results) {
    for (std::size_t i = 0; i < kBatchSize; ++i) {
      const float nearest = as_float(results[i]);
      if (!std::isnormal(nearest)) continue;
      const float moved = floats.near(nearest, ulps);
      const double truth = 1.0 / entering(term.inputs[0], arguments[i]);
      const bool is_too_far =
          ulps == 1 && std::abs(moved - truth) > std::abs(double{moved} - nearest);
      if (std::isnormal(moved) && !is_too_far) results[i] = float_bits(moved);
    }
  };
}

/// Whether the rewrite gives the original's bits in each trial that `counts`, of which there must
/// be some. Stock code relies on its card's MUFU, so with a worse one the rewrite may give what the
/// original gives with the best.
bool agrees_with_any_mufu(const Formula& formula, int mufu_ulps,
                          const std::function<void(Floats&, Trial&, std::size_t)>& draw,
                          const std::function<bool(Trial&, std::size_t)>& counts) {
  Floats floats;
  Trial best(formula), worse(formula, inaccurate_mufu(floats, mufu_ulps));
  bool has_counted = false;
  const auto agrees = [&](Trial& trial) {
    for (std::size_t i = 0; i < kBatchSize; ++i) {
      if (!counts(best, i)) continue;
      has_counted = true;
      const std::uint64_t found = trial[formula.found()][i];
      if (found != trial[formula.wanted()][i] && found != best[formula.wanted()][i]) return false;
    }
    return true;
  };
  for (unsigned batch = 0; batch < kRoundedBatches; ++batch) {
    for (std::size_t i = 0; i < kBatchSize; ++i) draw(floats, best, i);
    for (Value i = 0; i < formula.variable_count(); ++i) worse[i] = best[i];
    if (!best.run([&] { return agrees(best); }) || !worse.run([&] { return agrees(worse); }))
      return false;
  }
  return has_counted;
}

/// A significand that, over that of `divisor`, is next to the midpoint of two floats.
float dividend_near_midpoint(Floats& floats, float divisor) {
  constexpr std::uint32_t kUnit = 1 << 24;
  const std::uint32_t significand = float_bits(divisor) % (kUnit / 2) + kUnit / 2;
  const std::uint32_t odd = significand >> std::countr_zero(significand);
  std::uint32_t inverse = odd;  // modulo 2^32, by Newton's iteration
  for (unsigned step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  const std::uint32_t midpoint = inverse * (2 * floats.between(-2, 1) + 1) % kUnit + kUnit;
  const auto product = float(double(midpoint) * significand);
  return std::ldexp(product, -std::ilogb(product));
}

/// A float from 1/4 to 1 whose root is next to such a midpoint: the square of that midpoint, which
/// is odd and has 25 bits, is to end in many equal bits.
float square_near_midpoint(Floats& floats) {
  const auto last_bits = std::uint32_t(8 * floats.between(-4, 4) + 1);
  std::uint32_t root = 1;  // modulo a growing power of two (Hensel)
  for (unsigned bit = 3; bit < 26; ++bit)
    root += ((root * root - last_bits) >> bit & 1) << (bit - 1);
  constexpr std::uint32_t kUnit = 1 << 24;
  const double midpoint = ((floats.below(2) == 0 ? root : -root) % kUnit + kUnit) * 0x1p-25;
  return float(midpoint * midpoint);
}

bool agrees_on_quotients(const Formula& formula, const Term& fchk, std::array<Value, 2> operands) {
  const Term& known_divisor = formula.terms()[operands[1]];
  const auto draw = [&](Floats& floats, Trial& trial, std::size_t i) {
    const float b = known_divisor.op == Op::immediate ? as_float(known_divisor.bits)
                                                      : floats.with_exponent(-125, 124);
    const int below = std::isnormal(b) ? std::ilogb(b) : 0;
    float a = floats.with_exponent(std::max(-102, below - 124), std::min(127, below + 126));
    if (i % 2 == 0)
      a = std::copysign(std::ldexp(dividend_near_midpoint(floats, b), std::ilogb(a)), a);
    if (i % 8 == 1 && below > 0) a = floats.near(std::numeric_limits<float>::max() - 0x1p107F, 8);
    trial[0][i] = float_bits(a);
    trial[1][i] = float_bits(b);
  };
  return agrees_with_any_mufu(formula, 4, draw, [&](Trial& trial, std::size_t i) {
    return passes_fchk(entering(fchk.inputs[0], trial[operands[0]][i]),
                       entering(fchk.inputs[1], trial[operands[1]][i]));
  });
}

}  // namespace

std::optional<Acceptance> is_same_quotient(const Site& site, Memo& memo) {
  // Only the last steps are offered: stock's corrects a first quotient, and ours sets the sign. For
  // a dividend of 2 the first quotient has the same bits already.
  const Term& ffma = site.terms[site.wanted];
  if (ffma.op != Op::ffma || site.terms[site.found].op != Op::logic ||
      site.terms[unsigned_source(site, ffma.inputs[2].value)].op != Op::ffma)
    return std::nullopt;
  // The last one, since a branch follows each.
  Value test = site.block_end;
  while (test > site.block_begin && site.terms[test - 1].op != Op::division_check) --test;
  if (test-- == site.block_begin) return std::nullopt;
  const Term& fchk = site.terms[test];
  const std::array variables{variable_for(site, fchk.inputs[0].value),
                             variable_for(site, fchk.inputs[1].value)};
  Formula formula(site, variables, Formula::Depth::region);
  const std::array operands{formula.add(fchk.inputs[0].value), formula.add(fchk.inputs[1].value)};
  if (!formula.is_closed()) return std::nullopt;
  const std::string purpose =
      "quotient " + std::to_string(operands[0]) + " " + std::to_string(operands[1]);
  if (!memo.holds(formula.key(purpose),
                  [&] { return agrees_on_quotients(formula, fchk, operands); }))
    return std::nullopt;
  return Acceptance{.only_if = !Input{test}};
}

std::optional<Acceptance> is_same_refinement(const Site& site, Memo& memo) {
  if (site.terms[site.wanted].op != Op::ffma || site.known.empty()) return std::nullopt;
  const Input condition = site.known.back();
  const Term& test = site.terms[condition.value];
  if (test.op != Op::integer_compare) return std::nullopt;
  // The argument is the value whose bits the branch has tested.
  Value argument = unsigned_source(site, test.inputs[0].value);
  if (site.terms[argument].op == Op::logic)
    argument = unsigned_source(site, site.terms[argument].inputs[0].value);
  if (site.terms[argument].op != Op::add) return std::nullopt;
  argument = unsigned_source(site, site.terms[argument].inputs[0].value);

  Formula formula(site, std::array{argument}, Formula::Depth::region);
  const Value passes = formula.add(condition.value);
  if (!formula.is_closed()) return std::nullopt;
  const auto is_reciprocal = [](const Term& term) {
    return term.op == Op::special &&
           SpecialFunction(kSpecialFunction.get(term.bits)) == SpecialFunction::rcp;
  };
  // We know no operands that tell a reciprocal's last step from its split, so that is not offered.
  const bool inverts = std::ranges::any_of(formula.terms(), is_reciprocal);
  if (site.terms[site.found].op != (inverts ? Op::shift_add : Op::fadd)) return std::nullopt;
  const auto draw = [](Floats& floats, Trial& trial, std::size_t i) {
    constexpr int kExponents[][2] = {{-127, 128}, {-126, 127}, {-102, 125}, {127, 127}};
    const auto& [least, most] = kExponents[i % std::size(kExponents)];
    trial[0][i] =
        float_bits(i % 5 == 0 ? square_near_midpoint(floats) : floats.with_exponent(least, most));
  };
  const auto counts = [&](Trial& trial, std::size_t i) {
    return (trial[passes][i] != 0) != condition.negated;
  };
  const std::string purpose =
      "refinement " + std::to_string(2 * passes + unsigned(condition.negated));
  const bool agrees = memo.holds(formula.key(purpose), [&] {
    return agrees_with_any_mufu(formula, inverts ? 1 : 4, draw, counts);
  });
  return agrees ? std::optional(Acceptance{}) : std::nullopt;
}

std::optional<Acceptance> is_same_on_unit_interval(const Site& site, Memo& memo) {
  const Term& ffma = site.terms[site.wanted];
  if (ffma.op != Op::ffma || site.terms[site.found].op == Op::fmul) return std::nullopt;
  Value saturated = kNoValue;
  for (const Input& input : ffma.inputs) {
    const Value variable = variable_for(site, input.value);
    if (variable == kNoValue) continue;
    const Term& term = site.terms[variable];
    if ((term.op != Op::ffma && term.op != Op::fadd) || kSaturates.get(term.bits) == 0)
      return std::nullopt;
    saturated = variable;
  }
  const Formula formula(site, std::array{saturated}, Formula::Depth::region);
  if (!formula.is_closed()) return std::nullopt;
  // Next to a fraction, a product with a small whole number is next to another.
  const auto draw = [&](Floats& floats, Trial& trial, std::size_t i) {
    const int denominator = i % 2 == 0 ? 252 : floats.between(1, 256);
    const float fraction =
        floats.near(float(floats.between(1, denominator)) / float(denominator), 1);
    const float value = i % 8 == 1 ? std::abs(floats.with_exponent(-127, -1)) : fraction;
    trial[0][i] = float_bits(i == 0 ? 0 : std::min(value, 1.0F));
  };
  const bool agrees = memo.holds(formula.key("unit interval"), [&] {
    return agrees_with_any_mufu(formula, 0, draw, [](Trial&, std::size_t) { return true; });
  });
  return agrees ? std::optional(Acceptance{}) : std::nullopt;
}

}  // namespace ffmafix::check
