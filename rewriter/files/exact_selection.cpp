#include "rewriter/files/exact_selection.hpp"

#include <mutex>
#include <tuple>

#include "rewriter/cubin/call_graph.hpp"
#include "rewriter/files/device_code.hpp"
#include "rewriter/policy/kernel_patterns.hpp"

namespace ffmafix {

ExactSelection select_exact_functions(ByteView file, const Policy& policy) {
  if (policy.exact_kernels.empty()) return {};
  const std::vector<Image> images = find_images(file).value_or(std::vector<Image>{});
  std::set<std::string> symbols, linked;
  cubin::CallGraph units;
  std::mutex mutex;
  std::ignore = for_each_image(images, [&](std::size_t i, unsigned) -> Status {
    if (images[i].kind != ImageKind::cubin || treatment_of(policy, images[i]) == Treatment::pass)
      return {};
    const Result<cubin::Cubin> cubin = unpack(images[i].payload).and_then(cubin::read);
    const Result<cubin::CallGraph> graph = cubin.and_then(cubin::read_call_graph);
    if (!graph) return {};
    const bool is_relocatable = cubin->header.e_type == ET_REL;
    const std::lock_guard lock(mutex);
    for (const auto& [name, function] : *graph) {
      symbols.insert(name);
      if (function.calls_pointer && !is_relocatable) linked.insert(name);
    }
    if (is_relocatable) link_into(units, *graph);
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
