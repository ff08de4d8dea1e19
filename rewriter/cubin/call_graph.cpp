#include "rewriter/cubin/call_graph.hpp"

#include <utility>

#include "rewriter/cubin/symbols.hpp"
#include "rewriter/cubin/target.hpp"

namespace ffmafix::cubin {
namespace {

/// An entry without a symbol starts one of these lists.
enum class CallList : std::int32_t {
  calls = -1,
  address_taken = -2,    ///< `value` is a prototype
  pointer_callers = -3,  ///< `value` is a prototype
  references = -4,
};

struct CallEntry {
  std::uint32_t symbol = 0, value = 0;
};

/// The graph's function for each symbol, or null.
std::vector<CallGraph::value_type*> add_functions(CallGraph& graph, const Cubin& cubin,
                                                  const std::vector<Symbol>& symbols) {
  std::vector<CallGraph::value_type*> by_section(cubin.sections.size()), by_symbol;
  for (std::size_t i = 0; i < cubin.sections.size(); ++i) {
    if (!is_code(cubin.sections[i])) continue;
    by_section[i] = &*graph.try_emplace(std::string(function_name(cubin.sections[i]))).first;
    by_section[i]->second.is_defined = true;
  }
  for (const Symbol& symbol : symbols) {
    auto*& function = by_symbol.emplace_back();
    if (symbol.type != STT_FUNC || symbol.section >= by_section.size()) continue;
    function = symbol.section == 0 ? &*graph.try_emplace(std::string(symbol.name)).first
                                   : by_section[symbol.section];
    if (function != nullptr && symbol.is_kernel) function->second.is_kernel = true;
  }
  return by_symbol;
}

}  // namespace

Result<CallGraph> read_call_graph(const Cubin& cubin) {
  FFMAFIX_TRY(const std::vector<Symbol> symbols, read_symbols(cubin));
  CallGraph graph;
  const auto functions = add_functions(graph, cubin, symbols);
  const auto function_of = [&](std::uint32_t symbol) {
    return symbol < functions.size() ? functions[symbol] : nullptr;
  };
  const std::optional<std::uint32_t> section = find_section(cubin, ".nv.callgraph");
  bool understood = section.has_value();
  const ByteView data = section ? ByteView(cubin.sections[*section].data) : ByteView();
  CallList list{};
  for (std::size_t at = 0; const auto entry = load<CallEntry>(data, at); at += sizeof(CallEntry)) {
    if (entry->symbol == 0) list = CallList(entry->value);
    auto* const function = function_of(entry->symbol);
    if (entry->symbol == 0 || function == nullptr) continue;
    switch (list) {
      case CallList::calls:
      case CallList::references:
        if (const auto* callee = function_of(entry->value)) {
          function->second.callees.insert(callee->first);
        }
        break;
      case CallList::address_taken: function->second.address_taken = true; break;
      case CallList::pointer_callers: function->second.calls_pointer = true; break;
      default: understood = false;
    }
  }
  if (!understood) {
    for (auto& [name, function] : graph) function.address_taken = function.calls_pointer = true;
  }
  return graph;
}

std::set<std::string> reachable_from(const CallGraph& graph,
                                     const std::function<bool(const std::string&)>& is_root) {
  std::set<std::string> reached;
  std::vector<const GraphFunction*> pending;
  const auto reach = [&](const std::string& name) {
    if (reached.insert(name).second) pending.push_back(&graph.at(name));
  };
  for (const auto& [name, function] : graph) {
    if (is_root(name)) reach(name);
  }
  for (bool pointers_followed = false; !pending.empty();) {
    const GraphFunction& caller = *pending.back();
    pending.pop_back();
    for (const std::string& callee : caller.callees) reach(callee);
    if (!caller.calls_pointer || std::exchange(pointers_followed, true)) continue;
    for (const auto& [name, function] : graph) {
      if (function.address_taken && !function.is_kernel) reach(name);
    }
  }
  return reached;
}

void link_into(CallGraph& all, const CallGraph& unit) {
  for (const auto& [name, function] : unit) {
    GraphFunction& linked = all[name];
    linked.is_defined |= function.is_defined;
    linked.is_kernel |= function.is_kernel;
    linked.address_taken |= function.address_taken;
    linked.calls_pointer |= function.calls_pointer;
    linked.callees.insert(function.callees.begin(), function.callees.end());
  }
}

}  // namespace ffmafix::cubin
