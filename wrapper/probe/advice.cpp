#include "wrapper/probe/advice.hpp"

#include <fmt/core.h>

#include "rewriter/policy/cards.hpp"
#include "wrapper/probe/kernels.hpp"

namespace ffmafix::probe {
namespace {

/// A rule has to win by this factor, so that noise on a busy card never turns one on.
constexpr double kMargin = 1.5;
/// Those of an exact sequence that use the FP32 pipe. The others run beside them.
constexpr double kInstructionsPerExactFfma = 20;

}  // namespace

double cost_of_mixed_ffma(const Measurement& measurement) {
  const double slowdown = measurement.rates[Rule::ffma].replacement / measurement.mixed_rate;
  return 2 * kPairsPerMixedFfma * (slowdown - 1);
}

bool has_accurate_mufu(const Measurement& measurement) {
  return measurement.mufu.reciprocal <= kToleratedMufuErrors.reciprocal &&
         measurement.mufu.reciprocal_root <= kToleratedMufuErrors.reciprocal_root;
}

Status check_mufu(const std::vector<Measurement>& measurements) {
  for (std::size_t device = 0; device < measurements.size(); ++device) {
    const std::optional<Card> card = advise(measurements[device]);
    if (!card || !card->rules.has(Rule::ffma) || has_accurate_mufu(measurements[device])) continue;
    return fail(fmt::format("the MUFU of device {} is too inaccurate: without FFMA, its "
                            "reciprocals and roots would be wrong",
                            device),
                "hide the card with CUDA_VISIBLE_DEVICES, and report the output of ffmafix probe");
  }
  return {};
}

std::optional<Card> advise(const Measurement& measurement) {
  const bool defective = measurement.wrong_results != 0;
  Rules rules;
  if (defective) rules.insert(Rule::ffma);
  for (const RuleRow& row : probed_rules()) {
    const Rate& rate = measurement.rates[row.rule];
    if (rate.replacement / row.replacement_cost > kMargin * rate.original) rules.insert(row.rule);
  }
  if (rules.empty()) return std::nullopt;
  const bool exact_is_faster = cost_of_mixed_ffma(measurement) > kInstructionsPerExactFfma;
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
