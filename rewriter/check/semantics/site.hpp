#pragma once

#include <span>

#include "rewriter/check/terms/terms.hpp"

namespace ffmafix::check {

struct MatrixSite;

/// What a replacement keeps of a result, from most to least.
enum class Fidelity : std::uint8_t { same_bits, bounded, rounded_twice };

/// A value of the original, and one that the rewrite computes in its place.
///
/// The original's terms reach back through every instruction that we model, deleted or not, and
/// into the dominating blocks. The rewrite's end at values of the original: `terms.meant` gives the
/// one that a stand-in is for. Which values are the inputs of a region is for the semantics to say.
struct Site {
  const Terms& terms;
  Value wanted, found;
  /// Only the lanes count in which the site's guard holds.
  Input guard;
  /// The predicates that hold there too, by the branches that lead to the block.
  std::span<const Input> known;
  /// The values that the original computes in the site's block, before and after the site.
  Value block_begin = 0, block_end = 0;
  /// Of a tensor instruction, whose `wanted` is unknown.
  const MatrixSite* matrix = nullptr;

  /// Where a value comes from, past the site's guard, stand-ins and copies.
  Value source(Value value) const { return terms.source(guard, value); }
  const Term& term(Value value) const { return terms[source(value)]; }
};

/// That `found` may stand in for `wanted`.
struct Acceptance {
  /// A predicate of the original without which it may not, as a division's fast path may not where
  /// its FCHK holds. The check then lets only such lanes see the result: those that a guard with
  /// this predicate selects, or the branch at the end of the block.
  std::optional<Input> only_if;
};

}  // namespace ffmafix::check
