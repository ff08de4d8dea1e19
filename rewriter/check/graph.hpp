#pragma once

#include <functional>

#include <boost/container/small_vector.hpp>

#include "rewriter/check/code.hpp"

namespace ffmafix::check {

using Edges = boost::container::small_vector<Index, 2>;

/// A basic block of the original. Edges are positions in `Graph::blocks`.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a small_vector allocates nothing.
struct Block {
  Index first = 0, end = 0;
  bool is_entry = false;  ///< of the section or of a subroutine
  bool is_reachable = false;
  bool falls_through = false;  ///< also a call, whose return site is its successor
  bool calls = false;
  Edges successors, predecessors, callees, callers, return_sites;
  isa::RegisterSet live_out;
  isa::RegisterSet live_outside;  ///< those of them that code in another section may read
};

inline bool starts_routine(const Block& block) { return block.is_entry || !block.callers.empty(); }

struct Graph {
  std::vector<Block> blocks;
  std::vector<Index> block_of;  ///< by instruction
};

/// For one section of `file`. Fails on a branch whose target is not known.
Result<Graph> build_graph(const Code& code, const File& file);

/// Decodes each section of a cubin for a supported target in turn, up to the first failure.
Status for_each_function(ByteView cubin,
                         const std::function<Status(const Code&, const Graph&)>& visit);

}  // namespace ffmafix::check
