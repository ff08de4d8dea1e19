#include "rewriter/analysis/links.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "rewriter/analysis/value_walk.hpp"
#include "rewriter/isa/encode.hpp"

namespace ffmafix::analysis {
namespace {

/// A product's error or a reduced argument gathers a few small terms. A longer chain is a sum.
constexpr unsigned kLongestCompensatedChain = 4;

bool is_negative(const isa::Source& source) {
  return source.is_immediate() ? source.value() < 0 : source.negate;
}

/// A written FMA, with all its copies.
struct Fma {
  FfmaOperands id;
  bool negates_product, negates_addend;
  std::vector<ir::Origin> copies;
  std::vector<const Fma*> next;  ///< the links that take its result
  bool continues = false;        ///< takes the result of an earlier link
  bool continues_sum = false;

  bool has_factor(ValueId value) const { return id.a == value || id.b == value; }
  bool subtracts() const { return negates_product != negates_addend; }

  bool leads_chain_of(unsigned links) const {
    return links <= 1 || std::ranges::any_of(
                             next, [&](const Fma* fma) { return fma->leads_chain_of(links - 1); });
  }
};

class Chains {
 public:
  Chains(const ir::Function& function, const std::set<ir::Origin>& written)
      : values_(function.original_instructions) {
    const auto visit = [&](const ir::Instruction& instruction, FfmaOperands id) {
      // The compiler negates a value by computing it again from negated operands.
      Expression expression(Expression::Kind::ffma);
      expression.add(std::min(id.a, id.b)).add(std::max(id.a, id.b)).add(id.c);
      const isa::Ffma ffma = isa::decode_fp32(instruction.word);
      const Fma fma{id, is_negative(ffma.a) != is_negative(ffma.b), is_negative(ffma.c)};
      const ValueId result =
          values_.numbered(expression.add(fma.subtracts()), [&] { return values_.add({}); });
      if (written.contains(*instruction.origin))
        fmas_.try_emplace(result, fma).first->second.copies.push_back(*instruction.origin);
      return result;
    };
    follow_values(function, values_, visit, Loops::closed);
    for (auto& [result, fma] : fmas_) {
      join_sum(fma);
      join_polynomial(fma, fma.id.a, fma.id.b);
      join_polynomial(fma, fma.id.b, fma.id.a);
    }
  }

  std::set<ir::Origin> links() {
    std::set<ir::Origin> links;
    for (const auto& [result, fma] : fmas_) {
      if (fma.continues || starts_chain(fma) || ends_polynomial(fma) || scales_sum(fma))
        links.insert(fma.copies.begin(), fma.copies.end());
    }
    return links;
  }

 private:
  /// The written FMAs whose result `value` may be.
  std::vector<Fma*> sources_of(ValueId value) {
    std::vector<Fma*> sources;
    std::unordered_set<ValueId> seen;
    for (std::vector<ValueId> pending{value}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      if (const auto fma = fmas_.find(id); fma != fmas_.end()) sources.push_back(&fma->second);
      const Value& held = values_[id];
      if (held.is_choice || held.is_carried)
        pending.insert(pending.end(), {held.operands[0], held.operands[1]});
    }
    return sources;
  }

  /// Empty unless `value` is the result of an FMUL.
  Product rounded_product(ValueId value) const {
    return values_[value].is_product ? values_[value].products[0] : Product{};
  }

  /// A factor is a residual of the addend, as in a Newton step.
  bool corrects_addend(const Fma& fma) const {
    return std::ranges::any_of(std::array{fma.id.a, fma.id.b}, [&](ValueId factor) {
      const auto residual = fmas_.find(factor);
      return residual != fmas_.end() && residual->second.has_factor(fma.id.c);
    });
  }

  /// A factor that both have and that is not constant, else 0.
  ValueId shared_variable(const Fma& first, const Fma& second) const {
    for (const ValueId factor : {first.id.a, first.id.b}) {
      if (&first != &second && second.has_factor(factor) && !values_[factor].constant)
        return factor;
    }
    return 0;
  }

  /// x*high + x*low, as in Cody and Waite's range reduction, has no purpose but precision.
  bool splits_constant(const Fma& first, const Fma& second) const {
    const auto has_constant = [&](const Fma& fma) {
      return values_[fma.id.a].constant || values_[fma.id.b].constant;
    };
    return shared_variable(first, second) != 0 && has_constant(first) && has_constant(second);
  }

  void join_sum(Fma& fma) {
    if (fma.negates_addend || corrects_addend(fma)) return;
    for (Fma* earlier : sources_of(fma.id.c)) {
      const bool takes_product_back = earlier->has_factor(fma.id.a) &&
                                      earlier->has_factor(fma.id.b) &&
                                      earlier->negates_product != fma.negates_product;
      if (takes_product_back || splits_constant(*earlier, fma)) continue;
      earlier->next.push_back(&fma);
      fma.continues = fma.continues_sum = true;
    }
  }

  /// Horner's or Estrin's scheme: `partial` comes from an FMA that multiplied by the same variable,
  /// or by a lower power.
  void join_polynomial(Fma& fma, ValueId partial, ValueId variable) {
    if (partial == variable || fma.id.c == variable || corrects_addend(fma)) return;
    const Product power = rounded_product(variable);
    for (Fma* earlier : sources_of(partial)) {
      const bool is_power = power.a != 0 &&
                            (power.a == power.b || values_[earlier->id.c].constant) &&
                            (earlier->has_factor(power.a) || earlier->has_factor(power.b));
      if (!earlier->has_factor(variable) && !is_power) continue;
      earlier->next.push_back(&fma);
      fma.continues = true;
    }
  }

  /// A short chain may owe all its accuracy to a difference at its start. Where the sign does not
  /// show, a factor does: one that the next term repeats, or an integer in a magic number.
  bool starts_chain(const Fma& fma) const {
    const Value &a = values_[fma.id.a], &b = values_[fma.id.b];
    const bool has_coefficients = values_[fma.id.c].constant && (a.constant || b.constant);
    const auto repeats_factor = [&](const Fma* next) {
      return next->continues_sum && shared_variable(fma, *next) != 0;
    };
    const bool may_cancel = (fma.subtracts() && !has_coefficients) || (a.magic && !a.constant) ||
                            (b.magic && !b.constant) ||
                            (!has_coefficients && std::ranges::any_of(fma.next, repeats_factor));
    return fma.leads_chain_of(may_cancel ? kLongestCompensatedChain + 1 : 2);
  }

  /// x + x*p(x), where p may end in a plain product. After a lone FMA that is a Newton step.
  bool ends_polynomial(const Fma& fma) {
    if (!fma.has_factor(fma.id.c)) return false;
    const ValueId partial = fma.id.a == fma.id.c ? fma.id.b : fma.id.a;
    const Product product = rounded_product(partial);
    return std::ranges::any_of(std::array{partial, product.a, product.b}, [&](ValueId value) {
      return std::ranges::any_of(sources_of(value), &Fma::continues);
    });
  }

  /// The last term of a GEMM: alpha * sum + c, with the product fused or rounded.
  bool scales_sum(const Fma& fma) {
    const auto is_scaled_sum = [&](ValueId scale, ValueId sum) {
      return scale != 0 && values_[scale].constant &&
             std::ranges::any_of(sources_of(sum), &Fma::continues_sum);
    };
    if (fma.subtracts() || values_[fma.id.c].constant) return false;
    const Product product = rounded_product(fma.id.c);
    return is_scaled_sum(fma.id.a, fma.id.b) || is_scaled_sum(fma.id.b, fma.id.a) ||
           is_scaled_sum(product.a, product.b) || is_scaled_sum(product.b, product.a);
  }

  Values values_;
  std::unordered_map<ValueId, Fma> fmas_;  // by result
};

}  // namespace

std::set<ir::Origin> find_links(const ir::Function& function, const std::set<ir::Origin>& written) {
  return Chains(function, written).links();
}

}  // namespace ffmafix::analysis
