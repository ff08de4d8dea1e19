#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "rewriter/policy/policy.hpp"

namespace ffmafix {

/// What a locked card needs. docs/cards.md derives each row from the rates that owners report.
struct CardProfile {
  std::string_view name;
  Card card;
};

inline constexpr auto kCardProfiles = std::to_array<CardProfile>({
    {"cmp170hx", {80, {Rule::ffma, Rule::dp4a, Rule::imma, Rule::tf32}, Mode::throttled}},
    {"cmp50hx", {75, {Rule::ffma, Rule::dp4a}, Mode::throttled}},
    {"cmp90hx", {86, {Rule::dp4a, Rule::imma}, Mode::throttled}},
    {"cmp70hx", {86, {Rule::dp4a}, Mode::throttled}},
    {"cmp40hx", {75, {Rule::dp4a, Rule::imma, Rule::hmma}, Mode::throttled}},
    {"gtx16", {75, {Rule::imma, Rule::hmma}, Mode::throttled}},
});

/// By any spelling, such as "CMP170HX", "170hx" or nvidia-smi's "NVIDIA CMP 170HX"; else null.
const CardProfile* find_profile(std::string_view text);

/// The setting `card` for a machine whose cards need nothing.
inline constexpr std::string_view kNoCard = "none";

/// Reads the setting `card`: kNoCard, or a list of profiles and of descriptions such as
/// "sm_80:ffma+dp4a:throttled". `auto` has to be measured first.
Result<std::vector<Card>> parse_cards(std::string_view text);

/// The inverse, with each card described once.
std::string text_of(const std::vector<Card>& cards);

Result<Mode> parse_mode(std::string_view text);

/// Names of rules, with commas or plus signs between them.
Result<Rules> parse_rules(std::string_view text);

/// What `parse_rules` accepts, in words. `default_note` follows the name of a default rule.
std::string rule_choices(std::string_view default_note = "");

/// Whether a card can run a cubin for `cubin_sm` that has no suffix `a`.
bool runs_cubin(unsigned card_sm, unsigned cubin_sm);

/// The number in "sm_120", "sm_100a" or "sm_100f".
Result<unsigned> parse_architecture(std::string_view text);

}  // namespace ffmafix
