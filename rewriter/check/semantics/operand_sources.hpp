#pragma once

#include <cmath>
#include <random>

#include "rewriter/check/semantics/formula.hpp"

/// What the semantics of the math library's forms share: where operands come from, and trials on
/// floats.
namespace ffmafix::check {

/// Where a value comes from, also past changes of sign and IMAD.MOV.
Value unsigned_source(const Site& site, Value value);

/// That source as a formula's variable, or kNoValue for what follows from literals alone.
Value variable_for(const Site& site, Value value);

/// The operand as it enters an instruction, if its register holds `bits`.
float entering(const Input& input, std::uint64_t bits);

inline float as_float(std::uint64_t bits) { return std::bit_cast<float>(std::uint32_t(bits)); }
inline std::uint32_t float_bits(float value) { return std::bit_cast<std::uint32_t>(value); }

/// A fixed stream of floats of either sign, with extreme significands among them.
class Floats {
 public:
  std::uint32_t below(std::uint32_t limit) { return engine_() % limit; }
  int between(int least, int most) { return least + int(below(most - least + 1)); }
  float with_any_sign(float value) { return below(2) == 0 ? value : -value; }
  float with_exponent(int least, int most);
  /// Up to `ulps` from `value`, which must be normal.
  float near(float value, int ulps) { return as_float(float_bits(value) + between(-ulps, ulps)); }

 private:
  std::mt19937 engine_;
};

}  // namespace ffmafix::check
