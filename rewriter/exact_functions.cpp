#include "rewriter/exact_functions.hpp"

#include <algorithm>

#include "rewriter/cubin/call_graph.hpp"
#include "rewriter/policy/kernel_patterns.hpp"

namespace ffmafix {
namespace {

using cubin::CallGraph;

/// The driver's services and the device runtime, which compute nothing for their callers.
bool is_system_function(std::string_view symbol) {
  constexpr std::string_view kServices[] = {"vprintf", "malloc", "free", "__assertfail"};
  return std::ranges::count(kServices, symbol) != 0 || symbol.starts_with("__cuda") ||
         symbol.starts_with("cudaCG");
}

}  // namespace

Result<std::set<std::string>> find_exact_functions(const cubin::Cubin& cubin,
                                                   const CubinPolicy& policy,
                                                   Shortfalls& shortfalls) {
  if (policy.exact_kernels.empty() || policy.mode == Mode::exact) return std::set<std::string>{};
  FFMAFIX_TRY(const CallGraph graph, cubin::read_call_graph(cubin));
  const KernelPatterns patterns(policy.exact_kernels);
  const auto is_named = [&](const std::string& symbol) {
    return policy.exact_functions.contains(symbol) || patterns.matches(symbol);
  };
  std::set<std::string> exact = reachable_from(graph, is_named);
  if (cubin.header.e_type != ET_REL || !policy.rules.has(Rule::ffma)) return exact;
  // A hand-assembled kernel is relocatable too, and has no graph that could tell of its calls.
  const bool is_compiled = cubin::find_section(cubin, ".nv.callgraph").has_value();
  for (const std::string& name : exact) {
    const cubin::GraphFunction& function = graph.at(name);
    if (function.calls_pointer && is_compiled) shortfalls.pointer_callers.insert(name);
    if (!function.is_defined && !is_system_function(name) && !is_named(name)) {
      shortfalls.external.insert(name);
    }
  }
  return exact;
}

}  // namespace ffmafix
