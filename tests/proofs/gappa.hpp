#pragma once

#include "tests/proofs/listing.hpp"

namespace ffmafix::test {

/// A Gappa script. Of `listing`, it defines the values that `lemma` names and what they come from.
///
/// The lemma's line `# Rounded: NAME...` lists the steps that may round. Every other sum or product
/// is defined without rounding, and `EXACT` in the lemma claims that each of these is a float: by
/// induction the fragment then computes the same.
std::string to_gappa(const Listing& listing, std::string_view lemma);

inline constexpr int kLeastNormalExponent = -126;

/// The hypothesis that `name` is a float with this exponent.
std::string in_binade(std::string_view name, int exponent, bool is_negative = false);

}  // namespace ffmafix::test
