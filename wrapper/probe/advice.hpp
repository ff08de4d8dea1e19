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

struct Measurement {
  std::string name;  ///< only shown: an unlocked card keeps its name
  unsigned sm = 0;
  Rates rates;
  std::size_t wrong_results = 0;  ///< of FFMA, out of kCheckedResults
};

inline constexpr std::size_t kCheckedResults = 1 << 20;

/// What the card needs, if anything. docs/cards.md gives the reasoning.
std::optional<Card> advise(const Measurement& measurement);

/// The value of the setting `card` that serves every measured card which ffmafix supports.
std::string card_setting(const std::vector<Measurement>& measurements);

}  // namespace ffmafix::probe
