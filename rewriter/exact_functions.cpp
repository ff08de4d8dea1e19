#include "rewriter/exact_functions.hpp"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "rewriter/cubin/call_graph.hpp"
#include "rewriter/device_code.hpp"
#include "rewriter/kernel_patterns.hpp"

namespace ffmafix {
namespace {

using cubin::CallGraph;

/// The driver's services and the device runtime, which compute nothing for their callers.
bool is_system_function(std::string_view symbol) {
  constexpr std::string_view kServices[] = {"vprintf", "malloc", "free", "__assertfail"};
  return std::ranges::count(kServices, symbol) != 0 || symbol.starts_with("__cuda") ||
         symbol.starts_with("cudaCG");
}

bool is_relocatable(const cubin::Cubin& file) { return file.header.e_type == ET_REL; }

/// The functions for which `is_root` holds, and all that they can call. A pointer may lead to any
/// function whose address is taken.
template <class IsRoot>
std::set<std::string> reachable_from(const CallGraph& graph, const IsRoot& is_root) {
  std::set<std::string> reached;
  std::vector<const cubin::GraphFunction*> pending;
  const auto reach = [&](const std::string& name) {
    if (reached.insert(name).second) pending.push_back(&graph.at(name));
  };
  for (const auto& [name, function] : graph) {
    if (is_root(name)) reach(name);
  }
  for (bool pointers_followed = false; !pending.empty();) {
    const cubin::GraphFunction& caller = *pending.back();
    pending.pop_back();
    for (const std::string& callee : caller.callees) reach(callee);
    if (!caller.calls_pointer || std::exchange(pointers_followed, true)) continue;
    for (const auto& [name, function] : graph) {
      if (function.address_taken && !function.is_kernel) reach(name);
    }
  }
  return reached;
}

/// Joins a unit to others by its symbols, as a linker would.
void link_into(CallGraph& all, const CallGraph& unit) {
  for (const auto& [name, function] : unit) {
    cubin::GraphFunction& linked = all[name];
    linked.is_defined |= function.is_defined;
    linked.is_kernel |= function.is_kernel;
    linked.address_taken |= function.address_taken;
    linked.calls_pointer |= function.calls_pointer;
    linked.callees.insert(function.callees.begin(), function.callees.end());
  }
}

}  // namespace

Result<std::set<std::string>> find_exact_functions(const cubin::Cubin& cubin, const Policy& policy,
                                                   Shortfalls& shortfalls) {
  if (policy.exact_kernels.empty() || policy.mode == Mode::exact) return std::set<std::string>{};
  FFMAFIX_TRY(const CallGraph graph, cubin::read_call_graph(cubin));
  const KernelPatterns patterns(policy.exact_kernels);
  const auto is_named = [&](const std::string& symbol) {
    return policy.exact_functions.contains(symbol) || patterns.matches(symbol);
  };
  std::set<std::string> exact = reachable_from(graph, is_named);
  if (!is_relocatable(cubin) || !policy.rules.ffma) return exact;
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

ExactSelection select_exact_functions(ByteView file, const Policy& policy) {
  if (policy.exact_kernels.empty()) return {};
  const std::vector<Image> images = find_images(file).value_or(std::vector<Image>{});
  std::set<std::string> symbols, linked;
  CallGraph units;
  std::mutex mutex;
  std::ignore = for_each_image(images, [&](std::size_t i, unsigned) -> Status {
    if (images[i].kind != ImageKind::cubin || !concerns(policy, images[i])) return {};
    const Result<cubin::Cubin> cubin = unpack(images[i].payload).and_then(cubin::read);
    const Result<CallGraph> graph = cubin.and_then(cubin::read_call_graph);
    if (!graph) return {};
    const std::lock_guard lock(mutex);
    for (const auto& [name, function] : *graph) {
      symbols.insert(name);
      if (function.calls_pointer && !is_relocatable(*cubin)) linked.insert(name);
    }
    if (is_relocatable(*cubin)) link_into(units, *graph);
    return {};
  });
  const KernelPatterns patterns(policy.exact_kernels);
  ExactSelection selection{
      reachable_from(units, [&](const std::string& symbol) { return patterns.matches(symbol); }),
      std::move(linked), patterns.unmatched({symbols.begin(), symbols.end()})};
  std::erase_if(selection.functions, [&](const auto& name) { return !units.at(name).is_defined; });
  return selection;
}

}  // namespace ffmafix
