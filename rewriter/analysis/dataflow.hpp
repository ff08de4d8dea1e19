#pragma once

#include <utility>

#include "rewriter/ir/control_flow.hpp"

namespace ffmafix::analysis {

enum class Direction { forward, backward };

/// How facts travel: along which lists of `ir::Edges`, and which way most of those point.
struct Propagation {
  Direction direction;
  std::vector<ir::BlockList ir::Edges::*> edges;
};

/// Solves a monotone dataflow problem. `states` has the facts that enter each block: at its start
/// going forward, at its end going backward. A block is visited if it is `pending`, and again
/// whenever its state has grown.
///
/// `transfer(index, state)` gives the facts that leave the block. `merge(into, from)` adds those to
/// a neighbour's state, and returns whether any was new.
template <class State, class Transfer, class Merge>
void solve_dataflow(const std::vector<ir::Edges>& graph, const Propagation& propagation,
                    std::vector<bool> pending, std::vector<State>& states, Transfer transfer,
                    Merge merge) {
  const auto count = ir::BlockIndex(graph.size());
  for (bool grew = true; std::exchange(grew, false);) {
    for (ir::BlockIndex i = 0; i < count; ++i) {
      const ir::BlockIndex index = propagation.direction == Direction::forward ? i : count - 1 - i;
      if (!pending[index]) continue;
      pending[index] = false;
      const State& leaving = transfer(index, states[index]);
      for (const auto edges : propagation.edges) {
        for (const ir::BlockIndex neighbour : graph[index].*edges) {
          if (merge(states[neighbour], leaving)) pending[neighbour] = grew = true;
        }
      }
    }
  }
}

}  // namespace ffmafix::analysis
