#include "rewriter/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

constexpr std::array kModes = {Mode::safe, Mode::exact, Mode::split, Mode::throttled};

struct RuleRow {
  std::string_view name;
  bool Rules::*enabled;
};
constexpr RuleRow kRules[] = {{"ffma", &Rules::ffma}, {"dp4a", &Rules::dp4a}};

Failure unknown(std::string_view what, std::string_view value, std::string_view choices) {
  return fail(fmt::format("unknown {} '{}'", what, value), fmt::format("use {}", choices));
}

Result<Mode> parse_mode(std::string_view text) {
  const auto mode = std::ranges::find(kModes, text, [](Mode known) { return name_of(known); });
  if (mode == kModes.end()) return unknown("mode", text, "safe, exact, split or throttled");
  return *mode;
}

Result<Rules> parse_rules(std::string_view text) {
  Rules rules{.ffma = false, .dp4a = false};
  for (const std::string& name : split(text, ',')) {
    const RuleRow* row = std::ranges::find(kRules, trim(name), &RuleRow::name);
    if (row == std::end(kRules)) return unknown("rule", name, "ffma, dp4a or ffma,dp4a");
    rules.*row->enabled = true;
  }
  return rules;
}

Result<CardProfile> parse_card(std::string_view text, const CardMeter& measure) {
  if (text == "auto") {
    if (measure) return measure();
    return fail("card 'auto' is not available here",
                "name the settings that `ffmafix probe` prints");
  }
  std::string choices;
  for (const CardProfile& card : kCardProfiles) {
    if (card.name == text) return card;
    choices += fmt::format("{}, ", card.name);
  }
  return unknown("card", text, choices + "or auto");
}

/// The number in "sm_120", "sm_100a" or "sm_100f".
Result<unsigned> parse_architecture(std::string_view text) {
  constexpr std::string_view kPrefix = "sm_";
  if (text.starts_with(kPrefix)) {
    unsigned sm = 0;
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + kPrefix.size(), end, sm);
    const std::string_view suffix(rest, end);
    if (error == std::errc{} && (suffix.empty() || suffix == "a" || suffix == "f")) return sm;
  }
  return unknown("architecture", text, "a name such as sm_120, or all");
}

Status allow_architectures(Policy& policy, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (trim(name) == "all") {
      policy.allow_every_sm = true;
    } else {
      FFMAFIX_TRY(const unsigned sm, parse_architecture(trim(name)));
      policy.allowed_sms.push_back(sm);
    }
  }
  return {};
}

}  // namespace

std::string variable_of(const Option& option) {
  std::string variable = "FFMAFIX_";
  for (const char c : option.name) variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return variable;
}

Settings with_environment(Settings given, std::span<const Option> options) {
  for (const Option& option : options) {
    const char* value = std::getenv(variable_of(option).c_str());
    if (value == nullptr || *value == '\0') continue;
    std::vector<std::string>& values = given[std::string(option.name)];
    if (values.empty()) values.emplace_back(value);
  }
  return given;
}

std::string value_of(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() || found->second.empty() ? "" : found->second.back();
}

std::vector<std::string> items_of(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  if (found == settings.end()) return {};
  std::vector<std::string> items = split(join(found->second, ","), ',');
  std::erase(items, "");
  return items;
}

std::string text_of(const Settings& settings, const Option& option) {
  return option.repeatable ? join(items_of(settings, option.name), ",")
                           : value_of(settings, option.name);
}

Result<Policy> resolve_policy(const Settings& settings, const CardMeter& measure) {
  Policy policy;
  if (const std::string name = value_of(settings, "card"); !name.empty()) {
    FFMAFIX_TRY(const CardProfile card, parse_card(name, measure));
    policy = {.mode = card.mode, .rules = card.rules, .card_sm = card.sm};
  }
  if (const std::string mode = value_of(settings, "mode"); !mode.empty()) {
    FFMAFIX_TRY(policy.mode, parse_mode(mode));
  }
  if (const std::string rules = value_of(settings, "rules"); !rules.empty()) {
    FFMAFIX_TRY(policy.rules, parse_rules(rules));
  }
  policy.exact_kernels = items_of(settings, "exact");
  FFMAFIX_CHECK(allow_architectures(policy, items_of(settings, "allow-arch")));
  return policy;
}

std::vector<std::string> names_of(Rules rules) {
  std::vector<std::string> names;
  for (const RuleRow& row : kRules) {
    if (rules.*row.enabled) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace ffmafix
