#include "rewriter/rules/tensor/tensor.hpp"

#include "rewriter/rules/tensor/float_product.hpp"
#include "rewriter/rules/tensor/integer_product.hpp"

namespace ffmafix::rules {
namespace {

bool has_factors(isa::Word word, isa::Factors first, isa::Factors last) {
  const std::optional<isa::MatrixProduct> product = isa::decode_matrix_product(word);
  return product && product->factors >= first && product->factors <= last;
}

void replace_products(Plan& plan, bool (*matches)(isa::Word), Fidelity fidelity) {
  if (plan.mode == Mode::exact && fidelity != Fidelity::same_bits) return;
  for (const ir::Block& block : plan.function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (!matches(instruction.word)) continue;
      const isa::MatrixProduct product = *isa::decode_matrix_product(instruction.word);
      Fragment f(plan.function.arch);
      if (product.factors == isa::Factors::bytes) {
        multiply_integers(f, product, plan);
      } else {
        multiply_floats(f, product, plan.avoided.contains("FFMA"));
      }
      plan.add({*instruction.origin, std::move(f), fidelity});
    }
  }
}

}  // namespace

bool is_imma(isa::Word word) { return has_factors(word, isa::Factors::bytes, isa::Factors::bytes); }
bool is_hmma(isa::Word word) { return has_factors(word, isa::Factors::f16, isa::Factors::bf16); }
bool is_tf32_hmma(isa::Word word) {
  return has_factors(word, isa::Factors::tf32, isa::Factors::tf32);
}

void replace_immas(Plan& plan) { replace_products(plan, is_imma, Fidelity::same_bits); }
void replace_hmmas(Plan& plan) { replace_products(plan, is_hmma, Fidelity::bounded); }
void replace_tf32_hmmas(Plan& plan) { replace_products(plan, is_tf32_hmma, Fidelity::bounded); }

}  // namespace ffmafix::rules
