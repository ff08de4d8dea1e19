#pragma once

#include <algorithm>

#include "rewriter/check/graph.hpp"

namespace ffmafix::check {

/// An instruction that may run soon after another, the producer.
struct Follower {
  Index index;
  unsigned distance;  ///< in cycles, by the stalls on the way
  /// What the producer writes, and what it only reads, as far as nothing has overwritten it since.
  isa::RegisterSet written, read;
};

/// Whether no lane can run both: ptxas then leaves no distance. It knows more of predicates than we
/// do, so any two different guards count.
inline bool may_exclude_each_other(isa::Word a, isa::Word b) {
  constexpr unsigned kNever = 0xf;
  const std::uint64_t first = kWholeGuard.get(a), second = kWholeGuard.get(b);
  return first == kNever || second == kNever ||
         (first != second && !isa::is_unguarded(a) && !isa::is_unguarded(b));
}

/// Calls `visit` with the followers of `last`, itself the producer or one of them, that are closer
/// than `horizon`. It looks past branches, calls and returns, but not past a drain.
template <class Visit>
void for_each_follower(const Code& code, const Graph& graph, Follower last, unsigned horizon,
                       const Visit& visit) {
  // These two bound the number of paths. No taken branch is as quick as that.
  constexpr unsigned kShortestBranch = 5, kMostTargets = 4;
  const auto enter = [&](Follower& follower) {
    const Instruction& instruction = code[follower.index];
    if (isa::drains(instruction.word)) return false;
    visit(follower);
    follower.written -= instruction.effects.writes;
    follower.read -= instruction.effects.writes;
    return true;
  };
  for (bool goes_on = !isa::drains(code[last.index].word); goes_on; goes_on = enter(last)) {
    const Block& block = graph.blocks[graph.block_of[last.index]];
    const auto stall = unsigned(isa::kStall.get(code[last.index].word));
    if (last.distance + stall >= horizon) return;
    if (++last.index == block.end) {
      const bool falls_through = block.falls_through && !block.calls;
      const Edges& targets = block.calls                  ? block.callees
                             : block.return_sites.empty() ? block.successors
                                                          : block.return_sites;
      for (std::size_t i = 0; i < std::min<std::size_t>(targets.size(), kMostTargets); ++i) {
        Follower taken = last;
        taken.index = graph.blocks[targets[i]].first;
        taken.distance += std::max(stall, kShortestBranch);
        if ((taken.index != block.end || !falls_through) && taken.distance < horizon &&
            enter(taken))
          for_each_follower(code, graph, taken, horizon, visit);
      }
      if (!falls_through) return;
    }
    last.distance += stall;
  }
}

/// The start of such a search.
inline Follower as_producer(const Code& code, Index index) {
  const isa::Effects& effects = code[index].effects;
  return {index, 0, effects.writes, effects.reads - effects.writes};
}

}  // namespace ffmafix::check
