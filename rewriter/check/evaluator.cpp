#include "rewriter/check/evaluator.hpp"

#include <algorithm>
#include <bitset>

#include "rewriter/check/arithmetic.hpp"
#include "rewriter/support/bytes.hpp"
#include "rewriter/support/float_environment.hpp"

namespace ffmafix::check {
namespace {

constexpr std::size_t kLongestFormula = 512;

bool is_split(const Terms& terms, const Term& ffma, Value found, Input guard) {
  const auto is_same = [&](const Input& a, const Input& b) {
    return terms.given(guard, a.value) == terms.given(guard, b.value) && a.negated == b.negated &&
           a.absolute == b.absolute;
  };
  const auto is_product = [&](const Input& input) {
    const Term& term = terms[terms.given(guard, input.value)];
    const auto& [a, b, c] = ffma.inputs;
    return !input.negated && !input.absolute && term.op == Op::fmul &&
           term.bits == kSaturates.set(ffma.bits, 0) &&
           ((is_same(term.inputs[0], a) && is_same(term.inputs[1], b)) ||
            (is_same(term.inputs[0], b) && is_same(term.inputs[1], a)));
  };
  // FADD has no .FMZ, and flushes in its place.
  const isa::Word sum_bits =
      kFlushes.set(kZeroWins.set(ffma.bits, 0), kFlushes.get(ffma.bits) | kZeroWins.get(ffma.bits));
  const Term& sum = terms[found];
  return ffma.op == Op::ffma && sum.op == Op::fadd && sum.bits == sum_bits &&
         ((is_product(sum.inputs[0]) && is_same(sum.inputs[1], ffma.inputs[2])) ||
          (is_product(sum.inputs[1]) && is_same(sum.inputs[0], ffma.inputs[2])));
}

/// Terms whose inputs are earlier ones of the list. The last two are to be equal. An unknown is the
/// operand that its `bits` number.
class Formula {
 public:
  /// Immediate operands from `first_variable` on are taken for variables, so that one formula
  /// serves for all the coefficients of a polynomial.
  Formula(const Terms& terms, const Term& wanted, Value found, Input guard, unsigned first_variable)
      : terms_(terms), guard_(guard) {
    constexpr std::size_t kUsualLength = 64;
    list_.reserve(kUsualLength);
    sources_.reserve(kUsualLength);
    for (unsigned i = 0; i < 3; ++i) {
      const Value operand = terms.given(guard, wanted.inputs[i].value);
      const bool is_variable =
          terms[operand].op != Op::immediate || (i >= first_variable && terms[operand].bits != 0);
      if (is_variable && position_of(operand) == nullptr) append(operand, {.bits = i});
    }
    if (terms[guard.value].op != Op::immediate)
      append(guard.value, {.op = Op::immediate, .bits = guard.negated ? 0U : 1U});
    const Term copy{.op = Op::low, .inputs = {Input{found}}};
    const Term results[] = {with_positions(copy), with_positions(wanted)};
    list_.insert(list_.end(), std::begin(results), std::end(results));
  }

  /// Whether it depends on the operands alone, and is of a size that we compute.
  bool is_closed() const { return is_closed_; }

  std::string key() const {
    Bytes bytes;
    bytes.reserve(16 * list_.size());
    for (const Term& term : list_) {
      std::array<std::uint32_t, 3> row{term.bits, unsigned(term.op)};
      for (unsigned i = 0; i < 3; ++i) {
        const Input& input = term.inputs[i];
        row[1] = row[1] << 2 | unsigned(input.negated) << 1 | unsigned(input.absolute);
        row[2] = row[2] << 10 | input.value;
      }
      ffmafix::append(bytes, row);
    }
    return std::string(as_text(bytes));
  }

  std::optional<std::uint32_t> constant_factor() const {
    const Term& b = list_[list_.back().inputs[1].value];
    return b.op == Op::immediate ? std::optional(b.bits) : std::nullopt;
  }

  bool holds_for_all(const std::vector<Operands>& trials) const {
    const std::vector<Value> after_vote = terms_after_a_vote();
    std::vector<Batch> values(list_.size());
    const auto evaluate = [&](Value i) {
      const auto& [a, b, c] = list_[i].inputs;
      compute(list_[i], values[a.value], values[b.value], values[c.value], values[i]);
    };
    const auto agree = [&] { return values[values.size() - 2] == values.back(); };
    for (std::size_t first = 0; first < trials.size(); first += kBatchSize) {
      for (Value i = 0; i < list_.size(); ++i)
        list_[i].op == Op::unknown ? load(list_[i], trials, first, values[i]) : evaluate(i);
      if (!agree()) return false;
      // Another lane may have carried the vote.
      for (const Value i : after_vote)
        list_[i].op == Op::any_lane ? values[i].fill(1) : evaluate(i);
      if (!agree()) return false;
    }
    return true;
  }

 private:
  const Value* position_of(Value value) const {
    if (!may_be_listed_[value % may_be_listed_.size()]) return nullptr;
    const auto found = std::find(sources_.rbegin(), sources_.rend(), value);
    return found == sources_.rend() ? nullptr : &*found;
  }

  void append(Value source, const Term& term) {
    sources_.push_back(source);
    may_be_listed_.set(source % may_be_listed_.size());
    list_.push_back(term);
  }

  Term with_positions(Term term) {
    for (unsigned i = 0; i < input_count(term.op); ++i)
      term.inputs[i].value = position_for(term.inputs[i].value);
    return term;
  }

  Value position_for(Value value) {
    value = terms_.given(guard_, value);
    if (const Value* known = position_of(value)) return Value(known - sources_.data());
    is_closed_ = is_closed_ && terms_[value].op != Op::unknown && ++visited_ < kLongestFormula;
    if (!is_closed_) return 0;
    append(value, with_positions(terms_[value]));
    return Value(list_.size() - 1);
  }

  /// The operand's sign is undone, so that what enters the FFMA is as hard as it was made.
  void load(const Term& operand, const std::vector<Operands>& trials, std::size_t first,
            Batch& values) const {
    const std::uint32_t sign = list_.back().inputs[operand.bits].negated ? 0x80000000 : 0;
    for (std::size_t i = 0; i < kBatchSize; ++i)
      values[i] = trials[std::min(first + i, trials.size() - 1)][operand.bits] ^ sign;
  }

  std::vector<Value> terms_after_a_vote() const {
    std::vector<Value> found;
    const auto is_found = [&](const Input& input) {
      return std::ranges::binary_search(found, input.value);
    };
    for (Value i = 0; i < list_.size(); ++i) {
      if (list_[i].op == Op::any_lane || std::ranges::any_of(list_[i].inputs, is_found))
        found.push_back(i);
    }
    return found;
  }

  const Terms& terms_;
  const Input guard_;
  std::vector<Term> list_;
  std::vector<Value> sources_;                  // what each of `list_` stands for
  std::bitset<kLongestFormula> may_be_listed_;  // a filter in front of `sources_`
  std::size_t visited_ = 0;
  bool is_closed_ = true;
};

}  // namespace

Verdict Evaluator::compare(const Terms& terms, const Term& wanted, Value found, Input guard,
                           bool needs_bits) {
  found = terms.given(guard, found);
  const bool splits = is_split(terms, wanted, found, guard);
  if (splits && !needs_bits) return Verdict::split;
  for (const unsigned first_variable : {1, 2, 3}) {
    const Formula formula(terms, wanted, found, guard, first_variable);
    if (!formula.is_closed()) break;
    std::string key = formula.key();
    std::optional<bool> agrees = remembered(key);
    if (!agrees) {
      const DefaultFloatEnvironment environment;
      agrees = formula.holds_for_all(trials_for(formula.constant_factor()));
      const std::lock_guard lock(mutex_);
      agrees_.emplace(std::move(key), *agrees);
    }
    if (*agrees) return Verdict::exact;
  }
  return splits ? Verdict::split : Verdict::differs;
}

std::optional<bool> Evaluator::remembered(const std::string& formula) {
  const std::lock_guard lock(mutex_);
  const auto found = agrees_.find(formula);
  return found == agrees_.end() ? std::nullopt : std::optional(found->second);
}

const std::vector<Operands>& Evaluator::trials_for(std::optional<std::uint32_t> constant_factor) {
  const std::lock_guard lock(mutex_);
  std::vector<Operands>& trials = trials_[constant_factor];
  if (trials.empty()) trials = hard_operands(constant_factor);
  return trials;
}

}  // namespace ffmafix::check
