#pragma once

#include <span>

#include "rewriter/check/trace.hpp"

namespace ffmafix::check {

/// A step of the rewrite that gives the value of an instruction of the original.
struct Match {
  Index origin;
  Index step;  ///< a position in the trace
  Step::Role role;
  Fidelity fidelity;
  bool is_required = false;  ///< no rewrite may insert such an instruction
};

/// Decides which of `matches`, sorted by step, are the original's instructions and their results,
/// and makes the other steps inserted ones: a fragment may compute a value of a deleted instruction
/// by chance, far from where that stood. It takes as many as keep the original's order, distances
/// and waits. Any choice is safe, since the timing is checked afterwards.
Status assign_roles(const Versions& versions, const Block& block, std::span<const Match> matches,
                    Trace& trace);

/// Gives each inserted step the origin of the next instruction that has not been deleted.
void attribute_inserted_steps(const Block& block, Trace& trace);

}  // namespace ffmafix::check
