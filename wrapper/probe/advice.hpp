#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rewriter/policy/policy.hpp"

namespace ffmafix::probe {

/// Operations a second over the whole card, in a rule's two benchmarks.
struct Rate {
  double original = 0;
  double replacement = 0;
};

/// The advice depends on their ratios alone.
using Rates = PerRule<Rate>;

/// The worst errors of MUFU over all significands, in ulp.
struct MufuErrors {
  double reciprocal = 0, reciprocal_root = 0;
};

/// What the cheap forms of docs/accuracy.md tolerate.
inline constexpr MufuErrors kToleratedMufuErrors{.reciprocal = 1, .reciprocal_root = 4};

struct Measurement {
  std::string name;  ///< only shown: an unlocked card keeps its name
  unsigned sm = 0;
  Rates rates;
  std::size_t wrong_results = 0;  ///< of FFMA, out of kCheckedResults
  double mixed_rate = 0;          ///< pairs of FMUL and FADD a second, with some FFMAs among them
  MufuErrors mufu;
};

inline constexpr std::size_t kCheckedResults = 1 << 20;

/// The instructions whose time an FFMA adds to the mixed loop.
double cost_of_mixed_ffma(const Measurement& measurement);

/// Whether the rule `ffma` would give right results with this card's MUFU.
bool has_accurate_mufu(const Measurement& measurement);

/// Fails if a card needs that rule and has not.
Status check_mufu(const std::vector<Measurement>& measurements);

/// What the card needs, if anything. docs/cards.md gives the reasoning.
std::optional<Card> advise(const Measurement& measurement);

/// The value of the setting `card` that serves every measured card which ffmafix supports.
std::string card_setting(const std::vector<Measurement>& measurements);

/// Lines on the tensor rules that a card needs and that setting lacks, for a neighbour's sake.
std::string rules_left_out(const std::vector<Measurement>& measurements);

}  // namespace ffmafix::probe
