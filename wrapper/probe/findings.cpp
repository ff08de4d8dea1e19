#include "wrapper/probe/findings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "rewriter/policy/cards.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::probe {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr double kGiga = 1e9;

bool is_measured(const Measurement& measurement) { return measurement.rates.ffma > 0; }

std::string row_of(std::size_t device, const Measurement& card) {
  const std::string start = fmt::format("{:<7} sm_{:<4}", device, card.sm);
  if (!is_measured(card)) return fmt::format("{}{:55}{}\n", start, "", printable(card.name));
  const std::string results =
      card.wrong_results == 0 ? "right" : fmt::format("{} WRONG", card.wrong_results);
  return fmt::format("{}{:>8.0f}{:>11.0f}{:>9.0f}{:>9.0f}  {:<16}{}\n", start,
                     card.rates.ffma / kGiga, card.rates.split / kGiga, card.rates.dp4a / kGiga,
                     card.rates.dp2a / kGiga, results, printable(card.name));
}

std::string verdict_on(const Measurement& measurement) {
  if (!is_measured(measurement)) return "not measured: ffmafix serves sm_70 and later";
  const std::optional<Card> card = advise(measurement);
  if (!card) return "this card needs nothing";
  std::string text = "this card needs --rules " + join(names_of(card->rules), ",");
  if (card->rules.ffma) text += fmt::format(" --mode {}", name_of(card->mode));
  for (const CardProfile& profile : kCardProfiles) {
    if (text_of({profile.card}) == text_of({*card})) text += fmt::format(", like {}", profile.name);
  }
  return is_supported(card->sm) ? text : text + ", but ffmafix cannot rewrite its code";
}

Json device_json(std::size_t device, const Measurement& measurement) {
  Json json = {{"device", device},
               {"name", measurement.name},
               {"architecture", fmt::format("sm_{}", measurement.sm)},
               {"supported", is_supported(measurement.sm)},
               {"rates", nullptr},
               {"ffma_checked", is_measured(measurement) ? kCheckedResults : 0},
               {"ffma_wrong", measurement.wrong_results},
               {"rules", Json::array()},
               {"mode", nullptr}};
  if (const Rates& rates = measurement.rates; is_measured(measurement)) {
    json["rates"] = {{"ffma", rates.ffma},
                     {"fmul_fadd", rates.split},
                     {"dp4a", rates.dp4a},
                     {"dp2a", rates.dp2a}};
  }
  if (const std::optional<Card> card = advise(measurement)) {
    json["rules"] = names_of(card->rules);
    if (card->rules.ffma) json["mode"] = name_of(card->mode);
  }
  return json;
}

}  // namespace

std::string to_text(const std::vector<Measurement>& measurements) {
  std::string table =
      "                    billions of operations a second\n"
      "device  arch       FFMA  FMUL+FADD     DP4A     DP2A  FFMA's results  name\n";
  std::string verdicts;
  for (std::size_t device = 0; device < measurements.size(); ++device) {
    table += row_of(device, measurements[device]);
    verdicts += fmt::format("device {}: {}\n", device, verdict_on(measurements[device]));
  }
  if (const std::string setting = card_setting(measurements); setting != kNoCard) {
    verdicts += fmt::format(
        "\nTo build: ffmafix-nvcc --ffmafix-card={0}\nTo run:   ffmafix run --card {0}\n", setting);
  }
  return table + '\n' + verdicts;
}

std::string to_json(const std::vector<Measurement>& measurements) {
  Json devices = Json::array();
  for (const Measurement& card : measurements) devices.push_back(device_json(devices.size(), card));
  const Json json = {
      {"version", kFormatVersion}, {"devices", devices}, {"card", card_setting(measurements)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ffmafix::probe
