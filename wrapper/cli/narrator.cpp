#include "wrapper/cli/narrator.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"

namespace ffmafix::cli {
namespace {

constexpr std::chrono::seconds kProgressInterval(5);

void narrate(const std::string& line) { print_message("ffmafix: " + line + '\n'); }

std::string treatment_in_words(Rules rules, Mode mode) {
  std::vector<std::string> instructions;
  for (const RuleRow& row : all_rules()) {
    if (rules.has(row.rule)) instructions.emplace_back(row.instruction);
  }
  std::string text = list_in_words(instructions, "and");
  if (rules.has(Rule::ffma)) text += fmt::format(" in mode {}", name_of(mode));
  return text;
}

std::string opening_line(const Policy& policy) {
  if (!policy.cards) {
    return fmt::format("replacing {} on every supported card; --card auto finds what yours need",
                       treatment_in_words(policy.rules, policy.mode));
  }
  if (policy.cards->empty()) return "no card here needs a rewrite, so the program runs as it is";
  std::vector<std::string> parts;
  for (const Card& card : *policy.cards) {
    std::string part =
        fmt::format("{} on sm_{} cards", treatment_in_words(card.rules, card.mode), card.sm);
    if (std::ranges::count(parts, part) == 0) parts.push_back(std::move(part));
  }
  return "replacing " + join(parts, "; ");
}

Policy needs_of(const Settings& settings) {
  const std::string named = value_of(settings, "card");
  const Result<std::vector<Card>> cards = parse_cards(named);
  return named.empty() || !cards ? Policy{} : for_cards({}, *cards);
}

/// The instructions of a run, by what became of them.
struct Fates {
  RuleCounts replaced;
  RuleCounts kept;      ///< by a rule that is on
  RuleCounts omitted;   ///< the card needs the rule, and it is off
  RuleCounts unjudged;  ///< the rule is off, and no card is named
};

Fates fates_in(const preload::RunTally& tally, const Policy& policy, const Policy& needs) {
  Fates fates;
  for (unsigned sm = 0; sm < tally.by_architecture.size(); ++sm) {
    const Rules applied = for_architecture(policy, sm).rules;
    const Rules needed = for_architecture(needs, sm).rules;
    for (const RuleRow& row : all_rules()) {
      const std::uint64_t found = tally.by_architecture[sm].found[row.rule];
      const std::uint64_t left = tally.by_architecture[sm].left[row.rule];
      // One rule may make the instructions of another.
      fates.replaced[row.rule] += found - std::min(found, left);
      if (!needs.cards && !applied.has(row.rule)) {
        fates.unjudged[row.rule] += left;
      } else if (!needs.cards || needed.has(row.rule)) {
        (applied.has(row.rule) ? fates.kept : fates.omitted)[row.rule] += left;
      }
    }
  }
  return fates;
}

/// "3 FFMA and 4 IMMA", or "".
std::string counts_in_words(const RuleCounts& counts) {
  std::vector<std::string> items;
  for (const RuleRow& row : all_rules()) {
    if (counts[row.rule] != 0) {
      items.push_back(fmt::format("{} {}", counts[row.rule], row.instruction));
    }
  }
  return items.empty() ? "" : list_in_words(items, "and");
}

std::string what_was_replaced(const preload::RunTally& tally, const RuleCounts& replaced) {
  if (tally.loads == 0) return "saw no CUDA code loaded, so nothing was replaced";
  if (tally.loads == tally.passed_loads) {
    return "replaced nothing: the program loaded code only for cards that need no rewrite";
  }
  const std::string counts = counts_in_words(replaced);
  std::string line = fmt::format("replaced {} in {}", counts.empty() ? "nothing" : counts,
                                 counted(tally.kernels, "kernel"));
  if (const std::uint64_t cached = tally.cached_kernels; cached != 0) {
    line += fmt::format(", {} of them from the cache", cached);
  }
  return line;
}

}  // namespace

Narrator::Narrator(const Invocation& invocation, const preload::RunTally& tally)
    : policy_(invocation.policy), needs_(needs_of(invocation.settings)), tally_(tally) {
  narrate(opening_line(policy_));
}

void Narrator::after(std::chrono::milliseconds interval) {
  if (!tally_.has_worker()) return;
  worked_ += interval;
  if (worked_ < next_progress_) return;
  next_progress_ += kProgressInterval;
  narrate(fmt::format("compiling and rewriting: {} s so far, {} done",
                      std::chrono::floor<std::chrono::seconds>(worked_).count(),
                      counted(tally_.kernels, "kernel")));
}

void Narrator::at_end() {
  preload::end_tally();
  const Fates fates = fates_in(tally_, policy_, needs_);
  narrate(what_was_replaced(tally_, fates.replaced));
  const auto mention = [](const RuleCounts& counts, fmt::format_string<const std::string&> line) {
    const std::string words = counts_in_words(counts);
    if (!words.empty()) narrate(fmt::format(line, words));
  };
  mention(fates.kept, "still slow: {}, which the mode keeps as the faster choice");
  mention(fates.omitted, "still slow: {}, which --rules leaves out");
  mention(fates.unjudged, "left {}, which may be slow on your card; --card auto measures that");
  if (tally_.unrewritten_loads != 0) {
    narrate("still slow: " + counted(tally_.unrewritten_loads, "load") +
            " that --allow-unrewritten let through");
  }
  if (tally_.refused_loads != 0) narrate(counted(tally_.refused_loads, "load") + " failed");
}

}  // namespace ffmafix::cli
