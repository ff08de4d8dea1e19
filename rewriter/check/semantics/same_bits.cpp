#include "rewriter/check/semantics/same_bits.hpp"

#include <algorithm>
#include <utility>

#include "rewriter/check/semantics/formula.hpp"
#include "rewriter/check/semantics/operands.hpp"

namespace ffmafix::check {
namespace {

bool agree(const Formula& formula, Trial& trial) {
  return trial.run([&] { return trial[formula.found()] == trial[formula.wanted()]; });
}

bool agrees_on_hard_operands(const Formula& formula) {
  static const std::vector<Operands> kWithAnyFactor = hard_operands(std::nullopt);
  const Term& ffma = formula.terms()[formula.wanted()];
  const Term& b = formula.terms()[ffma.inputs[1].value];
  const std::vector<Operands> with_factor =
      b.op == Op::immediate ? hard_operands(b.bits) : std::vector<Operands>{};
  const std::vector<Operands>& operands = b.op == Op::immediate ? with_factor : kWithAnyFactor;
  Trial trial(formula);
  for (std::size_t first = 0; first < operands.size(); first += kBatchSize) {
    for (Value variable = 0; variable < 3; ++variable) {
      // The operand's sign is undone, so that what enters the FFMA is as hard as it was made.
      const std::uint32_t sign = ffma.inputs[variable].negated ? 0x80000000 : 0;
      for (std::size_t i = 0; i < kBatchSize; ++i)
        trial[variable][i] = operands[std::min(first + i, operands.size() - 1)][variable] ^ sign;
    }
    if (!agree(formula, trial)) return false;
  }
  return true;
}

/// Each comparison must go both ways, or the operands have missed one of the cases.
bool agrees_on_mixed_operands(const Formula& formula) {
  constexpr unsigned kBatches = 128;
  std::vector<std::uint32_t> literals;
  std::vector<bool> is_predicate(formula.terms().size());
  for (const Term& term : formula.terms()) {
    if (term.op == Op::immediate) literals.push_back(term.bits);
    for (unsigned i = 0; i < input_count(term.op); ++i) {
      if (is_predicate_input(term.op, i)) is_predicate[term.inputs[i].value] = true;
    }
  }
  MixedOperands source(std::move(literals));
  std::vector<std::uint32_t> operands(formula.variable_count());
  std::vector<unsigned> outcomes(formula.terms().size());  // a bit for false, and one for true
  Trial trial(formula);
  for (unsigned batch = 0; batch < kBatches; ++batch) {
    for (std::size_t i = 0; i < kBatchSize; ++i) {
      source.draw(operands);
      for (Value variable = 0; variable < operands.size(); ++variable)
        trial[variable][i] = operands[variable] & (is_predicate[variable] ? 1 : ~0U);
    }
    const auto passes = [&] {
      for (Value i = 0; i < outcomes.size(); ++i) {
        for (const std::uint64_t bits : trial[i]) outcomes[i] |= bits == 0 ? 1 : 2;
      }
      return trial[formula.found()] == trial[formula.wanted()];
    };
    if (!trial.run(passes)) return false;
  }
  for (Value i = 0; i < outcomes.size(); ++i) {
    const Op op = formula.terms()[i].op;
    const bool compares = op == Op::compare || op == Op::integer_compare || op == Op::is_nonzero;
    if (compares && outcomes[i] != 3) return false;
  }
  return true;
}

bool has_same_bits(const Formula& formula, Memo& memo) {
  if (!formula.is_closed() || formula.has(Op::special)) return false;
  return memo.holds(formula.key("same bits"), [&] {
    return formula.terms()[formula.wanted()].op == Op::ffma ? agrees_on_hard_operands(formula)
                                                            : agrees_on_mixed_operands(formula);
  });
}

/// Whether an operation takes 64 bits, which no variable has.
bool reads_pairs(Op op) {
  return op == Op::low || op == Op::high || op == Op::narrow || op == Op::dmul || op == Op::dadd ||
         op == Op::dfma || op == Op::multiply_wide;
}

/// Finds the variables of a region: those values of the original that the rewrite reads and that
/// follow from no other such value, and whatever else the site needs beside them.
class RegionInputs {
 public:
  explicit RegionInputs(const Site& site) : site_(site) {}

  std::optional<std::vector<Value>> find() {
    note_reads(site_.found);
    if (!is_small()) return std::nullopt;
    if (!reads_.empty()) oldest_ = std::ranges::min(reads_);
    seen_.clear();
    take_in(site_.wanted, true);
    for (const Value read : reads_) take_in(read, false);
    return is_small() ? std::optional(variables_) : std::nullopt;
  }

 private:
  static constexpr std::size_t kMostVariables = 6, kMostTerms = 96;
  static constexpr unsigned kDeepest = 12;

  static bool add_to(std::vector<Value>& set, Value value) {
    if (std::ranges::find(set, value) != set.end()) return false;
    set.push_back(value);
    return true;
  }

  bool is_small() const {
    return !has_fma_ && seen_.size() <= kMostTerms && variables_.size() <= kMostVariables;
  }

  std::span<const Input> inputs_of(Value value) const {
    const Term& term = site_.terms[value];
    return std::span(term.inputs).first(input_count(term.op));
  }

  void note_reads(Value value) {
    value = site_.source(value);
    const Op op = site_.terms[value].op;
    if (op == Op::immediate || value == site_.guard.value || !is_small() || !add_to(seen_, value))
      return;
    if (site_.terms.is_original(value) || op == Op::constant) return reads_.push_back(value);
    for (const Input& input : inputs_of(value)) note_reads(input.value);
  }

  bool is_transparent(Value value) const {
    const Op op = site_.terms[value].op;
    return is_computable(op) && op != Op::special;
  }

  bool follows_from_a_read(Value value, unsigned depth) {
    if (value <= oldest_ || depth == 0 || !is_transparent(value) || ++steps_ > 8 * kMostTerms)
      return false;
    return std::ranges::any_of(inputs_of(value), [&](const Input& input) {
      const Value source = site_.source(input.value);
      return std::ranges::count(reads_, source) != 0 || follows_from_a_read(source, depth - 1);
    });
  }

  void take_in(Value value, bool must_expand) {
    value = site_.source(value);
    const Op op = site_.terms[value].op;
    if (op == Op::immediate || value == site_.guard.value || !is_small() || !add_to(seen_, value))
      return;
    const bool is_fma = op == Op::ffma || op == Op::dfma;
    // An FMA whose result the rewrite reads lies outside the region.
    const bool is_input = is_fma && std::ranges::count(reads_, value) != 0;
    if (is_input || !is_transparent(value) ||
        !(must_expand || follows_from_a_read(value, kDeepest)))
      return variables_.push_back(value);
    has_fma_ = has_fma_ || is_fma;
    for (const Input& input : inputs_of(value))
      take_in(input.value, reads_pairs(op) && is_pair(input.value));
  }

  bool is_pair(Value value) const {
    const Op op = site_.term(value).op;
    return op == Op::pair || op == Op::widen || op == Op::dmul || op == Op::dadd ||
           op == Op::dfma || op == Op::multiply_wide;
  }

  const Site& site_;
  std::vector<Value> reads_, seen_, variables_;
  Value oldest_ = kNoValue;
  std::size_t steps_ = 0;
  bool has_fma_ = false;
};

}  // namespace

std::optional<Acceptance> has_same_bits_as_instruction(const Site& site, Memo& memo) {
  const Terms& terms = site.terms;
  const Term& wanted = terms[site.wanted];
  if (!is_computable(wanted.op) || reads_pairs(wanted.op)) return std::nullopt;
  std::array<Value, 3> direct{kNoValue, kNoValue, kNoValue}, sources = direct;
  for (unsigned i = 0; i < input_count(wanted.op); ++i) {
    direct[i] = terms.given(site.guard, wanted.inputs[i].value);
    sources[i] = site.source(direct[i]);
  }
  // The rewrite reads the operands' registers, or else what was copied into them.
  for (const std::array<Value, 3>* operands : {&direct, &sources}) {
    std::optional<std::array<Value, 3>> tried;
    // An FFMA's immediates from `first` on are taken for variables, so that one formula serves for
    // all the coefficients of a polynomial.
    for (unsigned first = wanted.op == Op::ffma ? 1 : 3; first <= 3; ++first) {
      std::array<Value, 3> variables = *operands;
      for (unsigned i = 0; i < input_count(wanted.op); ++i) {
        const Term& operand = terms[variables[i]];
        const bool is_literal = operand.op == Op::immediate && (i < first || operand.bits == 0);
        if (is_literal || variables[i] == site.guard.value) variables[i] = kNoValue;
      }
      if (std::exchange(tried, variables) == variables) continue;
      const Formula formula(site, variables, Formula::Depth::instruction);
      if (!formula.is_closed()) break;
      if (has_same_bits(formula, memo)) return Acceptance{};
    }
    if (sources == direct) break;
  }
  return std::nullopt;
}

std::optional<Acceptance> has_same_bits_as_region(const Site& site, Memo& memo) {
  if (site.terms[site.wanted].op == Op::ffma) return std::nullopt;
  const std::optional<std::vector<Value>> variables = RegionInputs(site).find();
  if (!variables) return std::nullopt;
  const Formula formula(site, *variables, Formula::Depth::region);
  if (formula.has(Op::ffma) || formula.has(Op::dfma) || !has_same_bits(formula, memo))
    return std::nullopt;
  return Acceptance{};
}

}  // namespace ffmafix::check
