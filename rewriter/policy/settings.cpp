#include "rewriter/policy/settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "rewriter/policy/kernel_patterns.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

/// An explicit mode or rule wins over the default and over every card's.
template <class Target>
Status apply_choices(Target& target, const Settings& settings) {
  if (const std::string mode = value_of(settings, "mode"); !mode.empty()) {
    FFMAFIX_TRY(target.mode, parse_mode(mode));
  }
  if (const std::string rules = value_of(settings, "rules"); !rules.empty()) {
    FFMAFIX_TRY(target.rules, parse_rules(rules));
  }
  return {};
}

/// Takes from `rules` those that mode exact cannot have, and returns them.
Rules take_inexact(Rules& rules) {
  Rules taken;
  for (const RuleRow& row : all_rules()) {
    if (!row.changes_bits || !rules.has(row.rule)) continue;
    rules.erase(row.rule);
    taken.insert(row.rule);
  }
  return taken;
}

/// Mode exact takes such rules from the cards that have it, but refuses those named as rules.
Status drop_inexact_rules(Policy& policy, bool are_named) {
  std::vector<Card> no_cards;
  for (Card& card : policy.cards ? *policy.cards : no_cards) {
    if (card.mode == Mode::exact) policy.dropped.insert(take_inexact(card.rules));
  }
  if (policy.mode == Mode::exact) policy.dropped.insert(take_inexact(policy.rules));
  if (!are_named || policy.dropped.empty()) return {};
  const std::string names = list_in_words(names_of(policy.dropped), "and");
  return fail("mode exact keeps every bit, but " + names + " would sum in another order",
              "leave out " + names + ", or use mode safe and name the kernels that must be exact");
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

std::string card_choices() {
  std::vector<std::string> names;
  names.reserve(kCardProfiles.size());
  for (const CardProfile& profile : kCardProfiles) names.emplace_back(profile.name);
  return join(names, ", ") + " or a list; auto measures";
}

}  // namespace

std::vector<Option> policy_options() {
  static const std::string card_help = card_choices();
  static const std::string rules_help = "what to rewrite: " + rule_choices(" (the default)");
  return {
      {"mode", "MODE", "safe (the default), exact, split or throttled"},
      {"card", "CARD", card_help},
      {"rules", "RULES", rules_help},
      {"exact", "GLOB", "kernels that are exact in any mode; repeatable", true},
      {"allow-arch", "ARCH", "let an unsupported sm_NN, or all, through silently; repeatable",
       true},
      {"strict", "", "refuse code for unsupported architectures"},
  };
}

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

Result<bool> switch_value(const Settings& settings, std::string_view name) {
  constexpr std::string_view kOn[] = {"1", "true", "yes", "y", "on"};
  constexpr std::string_view kOff[] = {"", "0", "false", "no", "n", "off"};
  const std::string given = value_of(settings, name);
  std::string value = given;
  for (char& c : value) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (std::ranges::count(kOn, value) != 0) return true;
  if (std::ranges::count(kOff, value) != 0) return false;
  return fail("'" + given + "' is no value for " + std::string(name), "use 1 or 0");
}

std::vector<std::string> items_of(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  if (found == settings.end()) return {};
  std::vector<std::string> items = split(join(found->second, ","), ',');
  std::erase(items, "");
  return items;
}

std::vector<std::string> patterns_of(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return split_patterns(found == settings.end() ? "" : join(found->second, ";"));
}

std::string text_of(const Settings& settings, const Option& option) {
  if (option.name == "exact") return join_patterns(patterns_of(settings, option.name));
  return option.repeatable ? join(items_of(settings, option.name), ",")
                           : value_of(settings, option.name);
}

Result<Policy> resolve_policy(const Settings& settings) {
  Policy policy;
  if (const std::string text = value_of(settings, "card"); !text.empty()) {
    FFMAFIX_TRY(std::vector<Card> cards, parse_cards(text));
    for (Card& card : cards) FFMAFIX_CHECK(apply_choices(card, settings));
    policy = for_cards(policy, std::move(cards));
  }
  FFMAFIX_CHECK(apply_choices(policy, settings));
  FFMAFIX_CHECK(drop_inexact_rules(policy, !value_of(settings, "rules").empty()));
  policy.exact_kernels = patterns_of(settings, "exact");
  FFMAFIX_TRY(policy.strict, switch_value(settings, "strict"));
  FFMAFIX_CHECK(allow_architectures(policy, items_of(settings, "allow-arch")));
  return policy;
}

Result<std::filesystem::path> user_cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "ffmafix"}, {"HOME", ".cache/ffmafix"}}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root == '/') return std::filesystem::path(root) / below;
  }
  return fail("there is no folder for the cache", "set XDG_CACHE_HOME to an absolute path");
}

}  // namespace ffmafix
