#include "wrapper/probe/advice.hpp"

#include "rewriter/policy/cards.hpp"

namespace ffmafix::probe {
namespace {

/// A rule has to win by this factor, so that noise on a busy card never turns one on.
constexpr double kMargin = 1.5;
/// Two PRMT and two DP2A.
constexpr double kInstructionsPerDp4a = 4;
/// The exact sequence's common path as a call. Inline it has 31, but costs code and registers.
constexpr double kInstructionsPerExactFfma = 38;

}  // namespace

std::optional<Card> advise(const Measurement& measurement) {
  const Rates& rates = measurement.rates;
  const bool defective = measurement.wrong_results != 0;
  const Rules rules{.ffma = defective || rates.split > kMargin * rates.ffma,
                    .dp4a = rates.dp2a / kInstructionsPerDp4a > kMargin * rates.dp4a};
  if (!rules.ffma && !rules.dp4a) return std::nullopt;
  const double instructions_per_second = 2 * rates.split;
  const bool exact_is_faster = instructions_per_second / kInstructionsPerExactFfma > rates.ffma;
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
