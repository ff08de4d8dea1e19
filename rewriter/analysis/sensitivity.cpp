#include "rewriter/analysis/sensitivity.hpp"

#include <algorithm>
#include <set>

#include "rewriter/analysis/values.hpp"

namespace ffmafix::analysis {
namespace {

bool within(const Inputs& part, const Inputs& whole) { return (part & ~whole).none(); }

/// The compiler's own routines for subnormal and huge operands, where a product alone can overflow.
bool is_runtime_routine(std::string_view name) {
  return name.find("__cuda_sm") != name.npos || name.find("__internal_") != name.npos;
}

/// One FFMA, with what is known of its operands.
struct Case {
  isa::Ffma ffma;
  FfmaOperands id;
  Value a, b, c;

  /// The addend brings no input of its own, so the sum may cancel by design. An accumulation does.
  bool is_self_contained() const { return within(c.must_use, a.may_use | b.may_use); }

  /// A residual loses a further multiple of something that it was computed from.
  bool reduces_again() const {
    return c.approximate && !c.constant && within(a.must_use | b.must_use, c.may_use) &&
           (a.constant || b.constant);
  }

  bool is_horner_step() const {
    const auto continues = [](const Value& partial, const Value& argument) {
      return partial.horner || (partial.constant && !partial.approximate && !argument.quotient);
    };
    return c.constant && (continues(a, b) || continues(b, a));
  }

  /// As in 1 - x*x, which is written for the arguments at which it cancels.
  bool subtracts_square_from_constant() const {
    const bool negative_addend = ffma.c.is_immediate() ? ffma.c.value() < 0 : ffma.c.negate;
    return id.a == id.b && c.constant && id.c != 0 &&
           (ffma.a.negate != ffma.b.negate) != negative_addend;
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

/// `factor` was computed from the addend and `other`, and multiplying back nearly gives the addend.
bool multiplies_back(const Case& site, const Value& factor, const Value& other,
                     const Values& values) {
  if (factor.quotient && within(site.c.must_use | other.must_use, factor.may_use)) {
    return !site.c.constant || (site.id.a != site.id.b && site.id.c != 0);
  }
  // A constant divisor has become a constant reciprocal.
  return other.constant && !site.c.constant &&
         std::ranges::any_of(factor.products,
                             [&](const Product& product) {
                               return product.has(site.id.c) &&
                                      (values[product.a].constant || values[product.b].constant);
                             }) &&
         factor.products[1].a == 0;
}

/// Empty for ordinary arithmetic.
std::string_view reason_for(const Case& site, const Values& values) {
  const auto& [ffma, id, a, b, c] = site;
  if (ffma.mode.rounding != isa::Rounding::nearest) return "directed-rounding";
  if (c.magic) return "magic-number";
  if (site.undoes_own_product()) return "product-error";
  if (multiplies_back(site, a, b, values) || multiplies_back(site, b, a, values)) return "residual";
  if (a.constant && b.constant && c.constant) return "folded-operands";
  if (site.subtracts_square_from_constant()) return "complement";
  if (site.may_flush_leading_term()) return "flushed-term";
  if (site.reduces_again()) return "residual";
  if (!site.is_self_contained()) return {};
  if (a.from_fp64 || b.from_fp64 || c.from_fp64) return "fp64-estimate";
  if ((a.approximate || b.approximate || c.approximate) && !site.is_horner_step())
    return "refinement";
  return {};
}

class Judge {
 public:
  ValueId operator()(const ir::Instruction& instruction, FfmaOperands id) {
    const Case site{isa::decode_fp32(instruction.word), id, values[id.a], values[id.b],
                    values[id.c]};
    const std::string_view reason = reason_for(site, values);
    if (reason == "product-error") compensated.insert(id.c);

    Value result = combined(combined(site.a, site.b), site.c);
    result.products[0] = {id.a, id.b, true};
    result.horner = reason.empty() && site.is_horner_step();
    result.approximate |= !reason.empty();
    result.quotient = !reason.empty() &&
                      (site.a.quotient || site.b.quotient || reason == "folded-operands") &&
                      (site.c.quotient || id.c == 0);
    result.after_split |= reason.empty();
    result.subtracts = (site.ffma.a.negate != site.ffma.b.negate) != site.ffma.c.negate;
    result.operands = {id.a, id.b, id.c};
    verdicts[*instruction.origin] = {reason, id.c, values.size()};
    if (!reason.empty() || site.is_self_contained()) return values.add(result);
    // A sum of independent terms starts afresh, or one root would make a whole kernel sensitive.
    return values.add_input({.products = result.products});
  }

  struct Verdict {
    std::string_view reason;
    ValueId addend, result;
  };

  Values values;
  std::map<ir::Origin, Verdict> verdicts;
  /// Rounded products whose error is recovered. Another FFMA that adds one relies on that too.
  std::set<ValueId> compensated;
};

/// The values that lead to a difference of two approximations of related quantities. Near a zero of
/// the difference their last bits decide the result, as in lgammaf and ynf.
std::vector<bool> find_cancelled(const Values& values) {
  std::vector<bool> cancelled(values.size());
  for (ValueId id = values.size(); id-- > 0;) {
    const Value& value = values[id];
    bool cancels = false;
    if (value.subtracts && value.approximate && value.after_split) {
      const Value left = combined(values[value.operands[0]], values[value.operands[1]]);
      const Value& right = values[value.operands[2]];
      cancels = left.after_split && right.after_split && (left.may_use & right.may_use).any();
    }
    if (!cancels && !cancelled[id]) continue;
    for (const ValueId operand : value.operands) cancelled[operand] = true;
  }
  return cancelled;
}

}  // namespace

Sensitivity find_sensitive_ffmas(const ir::Function& function) {
  Judge judge;
  if (!function.unoptimised) follow_values(function, judge.values, std::ref(judge));

  const std::vector<bool> cancelled = find_cancelled(judge.values);
  Sensitivity found;
  bool in_runtime_routine = is_runtime_routine(function.name);
  for (const ir::Block& block : function.blocks) {
    if (const auto entry = function.subroutines.find(block.label);
        entry != function.subroutines.end()) {
      in_runtime_routine = is_runtime_routine(entry->second);
    }
    for (const ir::Instruction& instruction : block.instructions) {
      if (!isa::is_ffma(instruction.word)) continue;
      const auto verdict = judge.verdicts.find(*instruction.origin);
      std::string_view reason = "in-doubt";
      if (in_runtime_routine) {
        reason = "slow-path";
      } else if (verdict != judge.verdicts.end()) {
        reason = judge.compensated.contains(verdict->second.addend) ? "product-error"
                                                                    : verdict->second.reason;
        if (reason.empty() && cancelled[verdict->second.result]) reason = "cancellation";
      }
      if (!reason.empty()) found[*instruction.origin] = reason;
    }
  }
  return found;
}

}  // namespace ffmafix::analysis
