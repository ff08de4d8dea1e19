#include "rewriter/check/semantics/semantics.hpp"

#include "rewriter/check/semantics/bounded.hpp"
#include "rewriter/check/semantics/correctly_rounded.hpp"
#include "rewriter/check/semantics/matrix_product.hpp"
#include "rewriter/check/semantics/rounded_twice.hpp"
#include "rewriter/check/semantics/same_bits.hpp"

namespace ffmafix::check {

std::span<const Semantics> all_semantics() {
  // A split comes first, since it is the commonest and shows in its form.
  static constexpr Semantics kAll[] = {
      {Fidelity::rounded_twice, is_split},
      {Fidelity::same_bits, is_integer_product},
      {Fidelity::bounded, is_float_product},
      {Fidelity::same_bits, has_same_bits_as_instruction},
      {Fidelity::same_bits, has_same_bits_as_region},
      {Fidelity::same_bits, is_same_on_unit_interval},
      {Fidelity::same_bits, is_same_refinement},
      {Fidelity::same_bits, is_same_quotient},
      {Fidelity::rounded_twice, is_factored},
      {Fidelity::bounded, has_long_product},
      {Fidelity::bounded, is_close_exponent},
      {Fidelity::bounded, is_close_reduced_angle},
  };
  return kAll;
}

std::optional<Verdict> Evaluator::judge(const Site& site, Fidelity allowed) {
  for (const Semantics& semantics : semantics_) {
    if (semantics.fidelity > allowed) continue;
    if (const std::optional<Acceptance> acceptance = semantics.accepts(site, memo_))
      return Verdict{*acceptance, semantics.fidelity};
  }
  return std::nullopt;
}

}  // namespace ffmafix::check
