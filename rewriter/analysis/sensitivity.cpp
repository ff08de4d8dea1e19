#include "rewriter/analysis/sensitivity.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include <boost/container/flat_map.hpp>

#include "rewriter/analysis/value_walk.hpp"
#include "rewriter/isa/encode.hpp"

// A library function's argument may be any value at all. So what is known of a value may make an
// FFMA sensitive, but only facts that no argument can fake may make it ordinary.

namespace ffmafix::analysis {
namespace {

bool within(const Inputs& part, const Inputs& whole) { return (part & ~whole).none(); }

/// Whether `value` uses no input outside `inputs`, or is a choice of which one side does not. The
/// other side may be what a register happened to hold before a guarded write.
bool may_lie_within(const Value& value, const Inputs& inputs, const Values& values) {
  const auto side_does = [&](ValueId side) {
    return values[side].must_use.any() && within(values[side].must_use, inputs);
  };
  return within(value.must_use, inputs) ||
         (value.is_choice && (side_does(value.operands[0]) || side_does(value.operands[1])));
}

/// One FFMA, with what is known of its operands.
struct Case {
  isa::Ffma ffma;
  FfmaOperands id;
  const Value &a, &b, &c;  ///< valid until a value is added
  /// The addend brings no input of its own, so the sum may cancel by design. An accumulation does.
  bool self_contained;

  /// A residual loses a further multiple of something that it was computed from.
  bool reduces_again() const {
    return c.approximate && within(a.must_use | b.must_use, c.may_use) &&
           (a.constant || b.constant);
  }

  /// The variable of the polynomial with literal coefficients that this is a step of, else 0.
  ValueId horner_variable() const {
    const auto continues = [](const Value& partial, const Value& factor, ValueId variable) {
      return partial.horner ? partial.variable == variable : partial.literal && !factor.quotient;
    };
    if (!c.literal) return 0;
    return continues(a, b, id.b) ? id.b : continues(b, a, id.a) ? id.a : 0;
  }

  bool extends_polynomial() const {
    return c.constant && (a.horner || b.horner || a.constant || b.constant);
  }

  /// The factors are computed from the same things, so one may be the other's negation.
  bool factors_mirror() const {
    const Product& product = a.products[0];
    return id.a == id.b || (product.fused && b.products[0].is(product.a, product.b)) ||
           (a.operands[0] != 0 && std::ranges::is_permutation(a.operands, b.operands));
  }

  /// As in 1 - x*x, which is written for the arguments at which it cancels. A register may hold
  /// either sign of its value.
  bool subtracts_square_from_constant() const {
    if (!c.constant || id.c == 0 || !factors_mirror()) return false;
    if (ffma.a.plain() != ffma.b.plain() || ffma.a.absolute != ffma.b.absolute) return true;
    const bool negative_product = ffma.a.negate != ffma.b.negate;
    if (ffma.c.is_immediate()) return negative_product != (ffma.c.value() < 0);
    return negative_product != ffma.c.negate || c.seen_negative;
  }

  /// In x + x*p(x) the product alone is flushed for the smallest x, though the sum is not.
  bool may_flush_leading_term() const {
    return ffma.mode.flushes() && ((id.c == id.a && b.horner) || (id.c == id.b && a.horner));
  }

  /// The addend holds the rounded product of the same two factors.
  bool undoes_own_product() const {
    const bool negates = ffma.a.negate || ffma.b.negate || ffma.c.negate || c.products[1].a != 0;
    return std::ranges::any_of(c.products, [&](const Product& product) {
      return product.a != 0 && product.is(id.a, id.b) && (negates || !product.fused);
    });
  }
};

/// The same, though the operands have been through memory or are scaled by powers of two.
bool undoes_copied_product(const Case& site, const Values& values) {
  const Value& addend = values[values.unscaled(site.id.c)];
  const Product product{values.unscaled(addend.products[0].a),
                        values.unscaled(addend.products[0].b)};
  const bool is_rounded_product =
      addend.is_product || (addend.is_choice && !addend.products[0].fused);
  return is_rounded_product && product.a != 0 &&
         product.is(values.unscaled(site.id.a), values.unscaled(site.id.b));
}

/// (magic + n) * scale - magic * scale, which converts and scales a small integer n.
bool removes_scaled_magic(const Case& site, const Values& values) {
  const auto scales_magic = [&](ValueId magic, ValueId scale) {
    return values[magic].magic && (scale == site.id.a || scale == site.id.b);
  };
  const auto [x, y, fused] = site.c.products[0];
  return site.c.is_product && (scales_magic(x, y) || scales_magic(y, x));
}

/// `factor` was computed from the addend and `other`, and multiplying back nearly gives the addend.
bool multiplies_back(const Case& site, const Value& factor, const Value& other,
                     const Values& values) {
  if (factor.quotient && within(site.c.must_use | other.must_use, factor.may_use)) {
    return !site.c.literal || (site.id.a != site.id.b && site.id.c != 0);
  }
  // A constant divisor has become a constant reciprocal.
  return other.constant && !site.c.literal &&
         std::ranges::any_of(factor.products,
                             [&](const Product& product) {
                               return product.has(site.id.c) &&
                                      (values[product.a].constant || values[product.b].constant);
                             }) &&
         factor.products[1].a == 0;
}

/// Empty for ordinary arithmetic.
std::string_view reason_for(const Case& site, const Values& values) {
  const auto& [ffma, id, a, b, c, self_contained] = site;
  if (ffma.mode.rounding != isa::Rounding::nearest) return "directed-rounding";
  if (c.magic || removes_scaled_magic(site, values)) return "magic-number";
  if (site.undoes_own_product() || undoes_copied_product(site, values)) return "product-error";
  if (multiplies_back(site, a, b, values) || multiplies_back(site, b, a, values)) return "residual";
  if ((a.constant && b.constant && c.constant) || (a.folded && b.folded && c.folded))
    return "folded-operands";
  if (site.subtracts_square_from_constant()) return "complement";
  if (site.may_flush_leading_term()) return "flushed-term";
  if (site.reduces_again()) return "residual";
  if (!self_contained) return {};
  if (a.from_fp64 || b.from_fp64 || c.from_fp64) return "fp64-estimate";
  if ((a.approximate || b.approximate || c.approximate) && site.horner_variable() == 0)
    return "refinement";
  return {};
}

class Classifier {
 public:
  explicit Classifier(const ir::Function& function) : values(function.original_instructions) {}

  ValueId operator()(const ir::Instruction& instruction, FfmaOperands id) {
    const Value &a = values[id.a], &b = values[id.b], &c = values[id.c];
    const bool self_contained = may_lie_within(c, a.may_use | b.may_use, values);
    const Case site{isa::decode_fp32(instruction.word), id, a, b, c, self_contained};
    const std::string_view reason = reason_for(site, values);
    if (reason == "product-error") compensated.insert(values.unscaled(id.c));

    Expression expression(Expression::Kind::ffma);
    expression.add(std::min(id.a, id.b)).add(std::max(id.a, id.b)).add(id.c);
    const std::uint64_t operands = expression.hash();
    expression.add(subtracts(site.ffma)).add(reason.empty());
    const ValueId result = values.numbered(expression, [&] { return add_result(site, reason); });
    verdicts.emplace_back(*instruction.origin,
                          Verdict{reason, id.c, result, operands, site.ffma.c.negate});
    return result;
  }

  struct Verdict {
    std::string_view reason;
    ValueId addend, result;
    std::uint64_t operands;  ///< the same for each copy of a computation, whatever its signs
    bool negates_addend;
  };

  Values values;
  std::vector<std::pair<ir::Origin, Verdict>> verdicts;
  /// Rounded products whose error is recovered. Another FFMA that adds one relies on that too.
  std::set<ValueId> compensated;

 private:
  static bool subtracts(const isa::Ffma& ffma) {
    return (ffma.a.negate != ffma.b.negate) != ffma.c.negate;
  }

  ValueId add_result(const Case& site, std::string_view reason) {
    const auto [a, b, c] = site.id;
    Value result = combined(combined(site.a, site.b), site.c);
    result.products[0] = {a, b, true};
    result.horner = reason.empty() && site.extends_polynomial();
    // A sum of independent terms starts afresh, or one root would make a whole kernel sensitive.
    if (reason.empty() && !site.self_contained)
      return values.add_input({.products = result.products, .horner = result.horner});
    result.variable = site.horner_variable();
    result.approximate |= !reason.empty();
    result.quotient = !reason.empty() &&
                      (site.a.quotient || site.b.quotient || reason == "folded-operands") &&
                      (site.c.quotient || c == 0);
    result.after_ffma = true;
    result.subtracts = subtracts(site.ffma);
    result.operands = {a, b, c};
    return values.add(result);
  }
};

/// The values that lead to a difference of two approximations of related quantities. Near a zero of
/// the difference their last bits decide the result, as in lgammaf and ynf.
std::vector<bool> find_cancelled(const Values& values, const std::set<ValueId>& in_idioms) {
  std::vector<bool> cancelled(values.size());
  for (ValueId id = values.size(); id-- > 0;) {
    const Value& value = values[id];
    bool cancels = false;
    if (value.subtracts && value.approximate && !in_idioms.contains(id)) {
      const Value left = combined(values[value.operands[0]], values[value.operands[1]]);
      const Value& right = values[value.operands[2]];
      cancels = left.after_ffma && right.after_ffma && (left.may_use & right.may_use).any();
    }
    if (!cancels && !cancelled[id]) continue;
    for (const ValueId operand : value.operands) cancelled[operand] = true;
  }
  return cancelled;
}

/// A sum of two values, the lesser id first, and whether it is their difference.
using Sum = std::tuple<ValueId, ValueId, bool>;

/// The sums of a constant and a value that is not.
std::set<Sum> sums_with_constants(const Values& values) {
  std::set<Sum> sums;
  for (ValueId id = 0; id < values.size(); ++id) {
    const Value& value = values[id];
    const auto [first, none, second] = value.operands;
    if (value.is_sum && values[first].constant != values[second].constant)
      sums.emplace(std::min(first, second), std::max(first, second), value.subtracts);
  }
  return sums;
}

using Reasons = boost::container::flat_map<ir::Origin, std::string_view>;

/// The reason of each FFMA that the walk reaches; empty for ordinary arithmetic. Copies of one
/// computation share it, or one variable would get two values.
Reasons classify(const ir::Function& function, std::span<const ir::Origin> in_idioms) {
  Classifier classifier(function);
  follow_values(function, classifier.values, std::ref(classifier));
  std::ranges::sort(classifier.verdicts, {}, [](const auto& verdict) { return verdict.first; });
  std::set<ValueId> idiom_values;
  for (const auto& [origin, verdict] : classifier.verdicts) {
    if (std::ranges::binary_search(in_idioms, origin)) idiom_values.insert(verdict.result);
  }
  const std::vector<bool> cancelled = find_cancelled(classifier.values, idiom_values);
  const std::set<Sum> sums = sums_with_constants(classifier.values);
  std::unordered_map<std::uint64_t, std::string_view> by_operands;
  for (auto& [origin, verdict] : classifier.verdicts) {
    if (classifier.compensated.contains(classifier.values.unscaled(verdict.addend)))
      verdict.reason = "product-error";
    // A constant that is added and subtracted again serves to round, whatever its value.
    if (verdict.reason.empty() &&
        sums.contains({verdict.addend, verdict.result, !verdict.negates_addend}))
      verdict.reason = "magic-number";
    if (verdict.reason.empty() && cancelled[verdict.result]) verdict.reason = "cancellation";
    if (!verdict.reason.empty()) by_operands.emplace(verdict.operands, verdict.reason);
  }
  Reasons reasons;
  for (const auto& [origin, verdict] : classifier.verdicts) {
    const auto copy = by_operands.find(verdict.operands);
    const bool follows_copy = verdict.reason.empty() && copy != by_operands.end();
    reasons.emplace_hint(reasons.end(), origin, follows_copy ? copy->second : verdict.reason);
  }
  return reasons;
}

}  // namespace

Sensitivity find_sensitive_ffmas(const ir::Function& function,
                                 std::span<const ir::Origin> in_idioms) {
  Reasons reasons;
  if (!function.unoptimised) reasons = classify(function, in_idioms);

  Sensitivity found;
  bool in_runtime_routine = is_runtime_routine(function.name);
  for (const ir::Block& block : function.blocks) {
    if (const auto entry = function.subroutines.find(block.label);
        entry != function.subroutines.end()) {
      in_runtime_routine = is_runtime_routine(entry->second);
    }
    for (const ir::Instruction& instruction : block.instructions) {
      if (!isa::is_ffma(instruction.word)) continue;
      const auto known = reasons.find(*instruction.origin);
      std::string_view reason = known != reasons.end() ? known->second : "in-doubt";
      if (in_runtime_routine) reason = "slow-path";
      if (!reason.empty()) found[*instruction.origin] = reason;
    }
  }
  return found;
}

}  // namespace ffmafix::analysis
