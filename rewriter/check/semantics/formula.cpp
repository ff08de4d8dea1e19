#include "rewriter/check/semantics/formula.hpp"

#include <algorithm>
#include <cstring>

namespace ffmafix::check {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `sources_` is filled with `list_`.
Formula::Formula(const Site& site, std::span<const Value> variables, Depth depth)
    : site_(site), depth_(depth), variable_count_(variables.size()) {
  constexpr std::size_t kUsualLength = 96;
  assert(variables.size() < kUsualLength);
  visited_ = variables.size() + 2;
  list_.reserve(kUsualLength);
  for (const Value variable : variables)
    append(variable == kNoValue ? variable : site.terms.given(site.guard, variable), {});
  if (site.terms[site.guard.value].op != Op::immediate)
    append(site.guard.value, {.op = Op::immediate, .bits = site.guard.negated ? 0U : 1U});
  found_ = add(site.found);
  const std::uint16_t known = entry_for(site.wanted);
  wanted_ = known != 0 ? known - 1 : expand(site.wanted);
}

std::uint16_t& Formula::entry_for(Value value) {
  for (std::size_t i = value;; ++i) {
    std::uint16_t& entry = table_[i % table_.size()];
    if (entry == 0 || sources_[entry - 1] == value) return entry;
  }
}

Value Formula::append(Value source, const Term& term) {
  sources_[list_.size()] = source;
  list_.push_back(term);
  if (std::uint16_t& entry = entry_for(source); entry == 0) entry = std::uint16_t(list_.size());
  return Value(list_.size() - 1);
}

Value Formula::expand(Value value) {
  Term term = site_.terms[value];
  is_closed_ = is_closed_ && is_computable(term.op) && ++visited_ < kLongest;
  for (unsigned i = 0; is_closed_ && i < input_count(term.op); ++i)
    term.inputs[i].value = add(term.inputs[i].value);
  return is_closed_ ? append(value, term) : 0;
}

Value Formula::add(Value value) {
  const Terms& terms = site_.terms;
  for (;;) {
    value = terms.given(site_.guard, value);
    if (const std::uint16_t entry = entry_for(value); entry != 0) return entry - 1;
    const Term& term = terms[value];
    if (term.op != Op::stand_in && term.op != Op::copy) break;
    if (term.op == Op::stand_in) {
      const std::uint16_t entry = entry_for(terms.meant(site_.guard, value));
      if (entry != 0 && entry <= variable_count_) return entry - 1;
    }
    value = term.inputs[term.op == Op::copy ? 0 : 1].value;
  }
  if (depth_ == Depth::instruction && terms.is_original(value) && terms[value].op != Op::immediate)
    is_closed_ = false;
  return expand(value);
}

bool Formula::has(Op op) const { return std::ranges::find(list_, op, &Term::op) != list_.end(); }

std::string Formula::key(std::string_view purpose) const {
  using Row = std::array<std::uint32_t, 3>;
  std::string key((list_.size() + 1) * sizeof(Row), '\0');
  Row row{wanted_, found_, std::uint32_t(list_.size())};
  std::memcpy(key.data(), &row, sizeof row);
  for (std::size_t i = 0; i < list_.size(); ++i) {
    row = {list_[i].bits, unsigned(list_[i].op)};
    for (const Input& input : list_[i].inputs) {
      row[1] = row[1] << 2 | unsigned(input.negated) << 1 | unsigned(input.absolute);
      row[2] = row[2] << 10 | input.value;
    }
    std::memcpy(&key[(i + 1) * sizeof row], &row, sizeof row);
  }
  return key.append(purpose);
}

Trial::Trial(const Formula& formula, Perturb perturb)
    : formula_(formula), perturb_(std::move(perturb)), values_(formula.terms().size()) {
  assert(formula.is_closed());
  const auto follows_vote = [&](const Input& input) {
    return std::ranges::binary_search(after_vote_, input.value);
  };
  for (Value i = 0; i < values_.size(); ++i) {
    const Term& term = formula.terms()[i];
    if (term.op == Op::any_lane ||
        std::ranges::any_of(std::span(term.inputs).first(input_count(term.op)), follows_vote))
      after_vote_.push_back(i);
    if (term.op == Op::immediate) values_[i].fill(term.bits);
  }
}

void Trial::evaluate(Value position) {
  const Term& term = formula_.terms()[position];
  if (input_count(term.op) == 0) return;
  const auto& [a, b, c] = term.inputs;
  compute(term, values_[a.value], values_[b.value], values_[c.value], values_[position]);
  if (term.op == Op::special && perturb_) perturb_(term, values_[a.value], values_[position]);
}

bool Trial::run(const std::function<bool()>& passes) {
  for (Value i = 0; i < values_.size(); ++i) evaluate(i);
  if (!passes()) return false;
  for (const Value i : after_vote_)
    formula_.terms()[i].op == Op::any_lane ? values_[i].fill(1) : evaluate(i);
  return after_vote_.empty() || passes();
}

}  // namespace ffmafix::check
