#pragma once

#include <map>

#include "rewriter/support/error.hpp"
#include "tests/proofs/listing.hpp"

namespace ffmafix::test {

/// Fails with a remedy unless both provers are installed.
Status find_provers();

/// The text of tests/proofs/lemmas/NAME, with its blanks filled in.
std::string lemma(std::string_view name, const std::map<std::string, std::string>& blanks = {});

inline constexpr std::string_view kProved = "proved", kRefuted = "refuted";

/// Each gives one of those, or else all that there is to see. Bitwuzla refutes by a counterexample.
/// Gappa finds none: with it, `refuted` says that it has read the lemma, and finds no proof or a
/// false hint.
std::string by_bitwuzla(const Listing& listing, std::string_view lemma);
std::string by_gappa(const Listing& listing, std::string_view lemma);

}  // namespace ffmafix::test
