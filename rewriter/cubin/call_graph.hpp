#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "rewriter/cubin/elf.hpp"

namespace ffmafix::cubin {

struct GraphFunction {
  /// False for a function of another unit or of the driver.
  bool is_defined = false;
  bool is_kernel = false;
  bool address_taken = false;
  bool calls_pointer = false;
  /// Those that it calls or launches, or whose address it takes.
  std::set<std::string> callees;
};

/// The functions that have a code section or are called in another unit, by symbol. A subroutine
/// within a section counts as part of that section's function.
using CallGraph = std::map<std::string, GraphFunction>;

/// Reads `.nv.callgraph`, from which the linker sizes registers and stacks. Without that section,
/// any function may call any other.
Result<CallGraph> read_call_graph(const Cubin& cubin);

/// The functions for which `is_root` holds, and all that they can call. A pointer may lead to any
/// function whose address is taken.
std::set<std::string> reachable_from(const CallGraph& graph,
                                     const std::function<bool(const std::string&)>& is_root);

/// Joins a unit to others by its symbols, as a linker would.
void link_into(CallGraph& all, const CallGraph& unit);

}  // namespace ffmafix::cubin
