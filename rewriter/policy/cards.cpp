#include "rewriter/policy/cards.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

constexpr std::array kModes = {Mode::safe, Mode::exact, Mode::split, Mode::throttled};

/// Their numbers lie among those of desktop cards, which do not run their cubins.
constexpr auto kTegraArchitectures = std::to_array<unsigned>({32, 53, 62, 72, 87, 88, 101, 110});

Failure unknown_value(std::string_view what, std::string_view value, std::string_view choices) {
  return fail(fmt::format("unknown {} '{}'", what, value), fmt::format("use {}", choices));
}

Result<Card> parse_card(std::string_view text) {
  if (const CardProfile* profile = find_profile(text)) return profile->card;
  std::string names;
  for (const CardProfile& profile : kCardProfiles) names += fmt::format("{}, ", profile.name);
  const std::vector<std::string> fields = split(text, ':');
  if (fields.size() != 3) {
    return unknown_value("card", text, names + "auto alone, or what `ffmafix probe` prints");
  }
  Card card;
  FFMAFIX_TRY(card.sm, parse_architecture(fields[0]));
  if (!is_supported(card.sm)) return fail(refuse_architecture(fields[0]).value().cause);
  FFMAFIX_TRY(card.rules, parse_rules(fields[1]));
  FFMAFIX_TRY(card.mode, parse_mode(fields[2]));
  return card;
}

}  // namespace

const CardProfile* find_profile(std::string_view text) {
  std::string name;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) name += static_cast<char>(std::tolower(c));
  }
  const auto profile = std::ranges::find_if(kCardProfiles, [&](const CardProfile& known) {
    return known.name == name || known.name == "cmp" + name ||
           name == fmt::format("nvidia{}", known.name);
  });
  return profile == kCardProfiles.end() ? nullptr : &*profile;
}

Result<std::vector<Card>> parse_cards(std::string_view text) {
  std::vector<Card> cards;
  if (text == kNoCard) return cards;
  for (const std::string& item : split(text, ',')) {
    FFMAFIX_TRY(cards.emplace_back(), parse_card(trim(item)));
  }
  return cards;
}

std::string text_of(const std::vector<Card>& cards) {
  std::vector<std::string> items;
  for (const Card& card : cards) {
    std::string item =
        fmt::format("sm_{}:{}:{}", card.sm, join(names_of(card.rules), "+"), name_of(card.mode));
    if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
  }
  return items.empty() ? std::string(kNoCard) : join(items, ",");
}

Result<Mode> parse_mode(std::string_view text) {
  const auto mode = std::ranges::find(kModes, text, [](Mode known) { return name_of(known); });
  if (mode == kModes.end()) return unknown_value("mode", text, "safe, exact, split or throttled");
  return *mode;
}

Result<Rules> parse_rules(std::string_view text) {
  const auto rows = all_rules();
  Rules rules;
  for (const std::string& name : split(join(split(text, '+'), ","), ',')) {
    const auto row = std::ranges::find(rows, trim(name), &RuleRow::name);
    if (row == rows.end()) return unknown_value("rule", name, rule_choices());
    rules.insert(row->rule);
  }
  return rules;
}

std::string rule_choices(std::string_view default_note) {
  std::vector<std::string> choices;
  for (const RuleRow& row : all_rules()) {
    choices.push_back(
        fmt::format("{}{}", row.name, kDefaultRules.has(row.rule) ? default_note : ""));
  }
  return "a list of " + list_in_words(choices, "or");
}

bool runs_cubin(unsigned card_sm, unsigned cubin_sm) {
  if (std::ranges::count(kTegraArchitectures, cubin_sm) != 0) return card_sm == cubin_sm;
  // A card also runs cubins for the lower minor versions of its generation.
  return cubin_sm / 10 == card_sm / 10 && cubin_sm <= card_sm;
}

Result<unsigned> parse_architecture(std::string_view text) {
  constexpr std::string_view kPrefix = "sm_";
  if (text.starts_with(kPrefix)) {
    unsigned sm = 0;
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + kPrefix.size(), end, sm);
    const std::string_view suffix(rest, end);
    if (error == std::errc{} && (suffix.empty() || suffix == "a" || suffix == "f")) return sm;
  }
  return unknown_value("architecture", text, "a name such as sm_120");
}

}  // namespace ffmafix
