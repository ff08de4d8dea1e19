#pragma once

#include "rewriter/check/graph.hpp"
#include "rewriter/check/promise.hpp"

namespace ffmafix::check {

/// One instruction on the way through the rewrite of a block.
struct Step {
  enum class Role : std::uint8_t {
    kept,      ///< the original instruction
    result,    ///< the last of those that replace it
    inserted,  ///< stands before it
    /// Marks, not instructions: the steps of a branch when taken, then when not, then of both
    /// again.
    fork,
    otherwise,
    join,
  };

  Role role;
  Index at;  ///< in the rewrite
  /// In the original. For an inserted one, the next that is kept or replaced, or the block's end.
  Index origin;
};

/// The instructions of the original that no step names are deleted.
using Trace = std::vector<Step>;

/// Whether `step` ends what replaces a tensor instruction.
inline bool ends_lowering(const Code& original, const Step& step) {
  return step.role == Step::Role::result && original[step.origin].effects.unit == isa::Unit::tensor;
}

/// One section before and after.
struct Versions {
  const Code& original;
  const Code& rewritten;
  const Graph& graph;
  const Promise& promise;
  std::optional<isa::UniformReg> stack_base;  ///< where spills do not go by R1

  /// The error for the instruction at `at`, which stands at or before the original's `origin`.
  Failure fault(Index origin, Index at, std::string_view what) const {
    return fail_at(offset_of(origin),
                   rewritten.describe(at) + " of the rewrite " + std::string(what));
  }
};

}  // namespace ffmafix::check
