#include "wrapper/probe/advice.hpp"

#include "rewriter/policy/cards.hpp"

namespace ffmafix::probe {
namespace {

/// A rule has to win by this factor, so that noise on a busy card never turns one on.
constexpr double kMargin = 1.5;
/// The exact sequence's common path as a call. Inline it has 31, but costs code and registers.
constexpr double kInstructionsPerExactFfma = 38;

}  // namespace

std::optional<Card> advise(const Measurement& measurement) {
  const bool defective = measurement.wrong_results != 0;
  Rules rules;
  if (defective) rules.insert(Rule::ffma);
  for (const RuleRow& row : all_rules()) {
    const Rate& rate = measurement.rates[row.rule];
    if (rate.replacement / row.replacement_cost > kMargin * rate.original) rules.insert(row.rule);
  }
  if (rules.empty()) return std::nullopt;
  const Rate& ffma = measurement.rates[Rule::ffma];
  const double instructions_per_second = 2 * ffma.replacement;
  const bool exact_is_faster = instructions_per_second / kInstructionsPerExactFfma > ffma.original;
  return Card{measurement.sm, rules, defective || exact_is_faster ? Mode::safe : Mode::throttled};
}

std::string card_setting(const std::vector<Measurement>& measurements) {
  std::vector<Card> cards;
  for (const Measurement& measurement : measurements) {
    const std::optional<Card> card = advise(measurement);
    if (card && is_supported(card->sm)) cards.push_back(*card);
  }
  return text_of(cards);
}

}  // namespace ffmafix::probe
