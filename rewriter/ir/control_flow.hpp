#pragma once

#include <boost/container/small_vector.hpp>

#include "rewriter/ir/function.hpp"

namespace ffmafix::ir {

using BlockIndex = std::uint32_t;
using BlockList = boost::container::small_vector<BlockIndex, 2>;

/// The edges of one block.
struct Edges {
  /// Inside its routine: a call leads to the block after it.
  BlockList successors, predecessors;
  BlockList callees;       ///< the entries that a closing call may go to
  BlockList callers;       ///< of an entry: the blocks that end in a call to it
  BlockList return_sites;  ///< the blocks of this section that a closing return may go to
  BlockList returns;       ///< of a return site: the blocks that may return to it
  bool reachable = false;  ///< from the section's entry or a subroutine's
  bool in_main_routine = false;
};

/// The control-flow and call graph of a function, by block index.
std::vector<Edges> control_flow(const Function& function);

}  // namespace ffmafix::ir
