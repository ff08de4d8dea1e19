#pragma once

#include <map>

#include "rewriter/check/graph.hpp"

namespace ffmafix::check {

/// The instructions that load a code offset as a constant, each with the instruction that it names:
/// return addresses, and the two offsets from which that of a call into the driver is computed.
/// Nothing marks them, so they are found backwards from their uses.
std::map<Index, Index> find_address_loads(const Code& code, const Graph& graph);

}  // namespace ffmafix::check
