#pragma once

#include "tests/proofs/listing.hpp"

namespace ffmafix::test {

/// An SMT-LIB script that is unsatisfiable if `lemma` holds of `listing`. A lemma asserts its
/// hypotheses and defines `claim`. In it a value `x` is a float, and `x.bits` a bit vector; what no
/// step gives is arbitrary. instructions.smt2 has the meaning of each instruction.
std::string to_smt(const Listing& listing, std::string_view lemma);

}  // namespace ffmafix::test
