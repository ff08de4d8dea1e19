#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rewriter/rules/fragment/mode.hpp"
#include "rewriter/rules/registry.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix {

std::string_view name_of(Mode mode);

inline constexpr Rules kDefaultRules = {Rule::ffma};

/// What the cards of one kind need.
struct Card {
  unsigned sm = 0;
  Rules rules;
  Mode mode = Mode::safe;
};

/// The translator's settings, checked and complete.
struct Policy {
  Mode mode = Mode::safe;
  Rules rules = kDefaultRules;
  /// Shell patterns for the kernels that are exact in any mode, with all that they call.
  std::vector<std::string> exact_kernels;
  /// The symbols of functions that those kernels call from other units.
  std::set<std::string> exact_functions;
  /// If cards are named, code that none of them can run passes untouched. See `for_cards`.
  std::optional<std::vector<Card>> cards;
  /// Refuses code for unsupported architectures, which otherwise passes with a note.
  bool strict = false;
  /// Unsupported architectures that pass in any case, and without the note.
  std::vector<unsigned> allowed_sms;
  bool allow_every_sm = false;
  /// The rules of the cards that mode exact goes without.
  Rules dropped;
};

bool is_supported(unsigned sm);

/// `policy` with these cards, and with the rules and the mode that serve all of them.
Policy for_cards(Policy policy, std::vector<Card> cards);

/// What the user has to be told if `dropped` is not empty.
std::optional<Error> note_on_dropped_rules(const Policy& policy);

enum class Treatment { rewrite, pass, refuse };

/// What the cubins of one architecture get. The translator sees no cards, only this.
struct CubinPolicy {
  Treatment treatment = Treatment::rewrite;
  /// Those that serve the cards which can run the cubin, as a mixed rig needs.
  Mode mode = Mode::safe;
  Rules rules;
  /// The Policy's own.
  const std::vector<std::string>& exact_kernels;
  const std::set<std::string>& exact_functions;
};

/// Resolves `policy` for an architecture, such as 80 for sm_80.
CubinPolicy for_architecture(const Policy& policy, unsigned sm);

inline Treatment treatment_of(const Policy& policy, unsigned sm) {
  return for_architecture(policy, sm).treatment;
}

/// Whether code for `sm` passes only because no supported card runs it, which the user is told.
bool passes_with_note(const Policy& policy, unsigned sm);

/// That note, for one or more architectures.
std::string note_on_passed(const std::set<unsigned>& sms);

/// "sm_52, sm_60 and sm_120"
std::string architectures_in_words(const std::set<unsigned>& sms);

/// The error for an architecture whose treatment is `refuse`; `name` is like "sm_120".
Failure refuse_architecture(std::string_view name);

/// Equal for two policies only if they rewrite alike: for cache keys.
std::string fingerprint(const Policy& policy);

}  // namespace ffmafix
