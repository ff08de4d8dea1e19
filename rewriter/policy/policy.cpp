#include "rewriter/policy/policy.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/isa/arch.hpp"
#include "rewriter/policy/cards.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

/// Widens `mode` and `rules` so that they serve `card` too.
void serve(const Card& card, Mode& mode, Rules& rules) {
  // Where two cards disagree, a mode without FFMA and with right answers serves both.
  if (!rules.has(Rule::ffma)) {
    mode = card.mode;
  } else if (card.rules.has(Rule::ffma) && card.mode != mode) {
    mode = card.mode == Mode::exact || mode == Mode::exact ? Mode::exact : Mode::safe;
  }
  rules.insert(card.rules);
}

bool is_allowed(const Policy& policy, unsigned sm) {
  return policy.allow_every_sm || std::ranges::count(policy.allowed_sms, sm) != 0;
}

}  // namespace

std::string_view name_of(Mode mode) {
  switch (mode) {
    case Mode::safe: return "safe";
    case Mode::exact: return "exact";
    case Mode::split: return "split";
    case Mode::throttled: return "throttled";
  }
  return {};
}

bool is_supported(unsigned sm) { return isa::arch_of(sm).has_value(); }

Policy for_cards(Policy policy, std::vector<Card> cards) {
  policy.rules = {};
  for (const Card& card : cards) serve(card, policy.mode, policy.rules);
  policy.cards = std::move(cards);
  return policy;
}

std::optional<Error> note_on_dropped_rules(const Policy& policy) {
  if (policy.dropped.empty()) return std::nullopt;
  return Error{fmt::format("mode exact leaves out {}, which would change bits, so those tensor "
                           "instructions stay slow",
                           list_in_words(names_of(policy.dropped), "and")),
               "use mode safe, and name the kernels that need stock's bits as exact"};
}

CubinPolicy for_architecture(const Policy& policy, unsigned sm) {
  CubinPolicy resolved{Treatment::rewrite, policy.mode, policy.rules, policy.exact_kernels,
                       policy.exact_functions};
  if (policy.cards) {
    resolved.treatment = Treatment::pass;
    resolved.rules = {};
    for (const Card& card : *policy.cards) {
      if (!runs_cubin(card.sm, sm)) continue;
      resolved.treatment = Treatment::rewrite;
      serve(card, resolved.mode, resolved.rules);
    }
  }
  if (resolved.treatment == Treatment::rewrite && !is_supported(sm)) {
    resolved.treatment =
        policy.strict && !is_allowed(policy, sm) ? Treatment::refuse : Treatment::pass;
  }
  return resolved;
}

bool passes_with_note(const Policy& policy, unsigned sm) {
  return sm != 0 && !is_supported(sm) && !policy.cards && !policy.strict && !is_allowed(policy, sm);
}

std::string note_on_passed(const std::set<unsigned>& sms) {
  return fmt::format("code for {} passes as it is, since no supported card runs it",
                     architectures_in_words(sms));
}

std::string architectures_in_words(const std::set<unsigned>& sms) {
  std::vector<std::string> names;
  names.reserve(sms.size());
  for (const unsigned sm : sms) names.push_back(fmt::format("sm_{}", sm));
  return list_in_words(names, "and");
}

Failure refuse_architecture(std::string_view name) {
  return fail(
      fmt::format("{} is not supported: ffmafix rewrites sm_70, 75, 80, 86, 89, 90 and 90a", name),
      fmt::format("build for your card's architecture, or let this code through unchanged with "
                  "--ffmafix-allow-arch={0} (ffmafix-nvcc) or --allow-arch {0} (ffmafix)",
                  name));
}

std::string fingerprint(const Policy& policy) {
  std::string text(name_of(policy.mode));
  for (const RuleRow& row : all_rules()) {
    text += fmt::format(" {}={}", row.name, policy.rules.has(row.rule));
  }
  text += fmt::format(" every={}", policy.allow_every_sm);
  if (policy.strict) text += " strict";
  if (policy.cards) text += " cards=" + text_of(*policy.cards);
  for (const unsigned sm : policy.allowed_sms) text += fmt::format(" allow={}", sm);
  for (const std::string& pattern : policy.exact_kernels) {
    text += fmt::format(" exact={}:{}", pattern.size(), pattern);
  }
  for (const std::string& symbol : policy.exact_functions) {
    text += fmt::format(" function={}:{}", symbol.size(), symbol);
  }
  return text;
}

}  // namespace ffmafix
