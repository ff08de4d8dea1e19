#pragma once

#include "rewriter/analysis/guarded_liveness.hpp"
#include "rewriter/rules/idioms/form.hpp"
#include "rewriter/rules/idioms/value_graph.hpp"

namespace ffmafix::rules {

/// An idiom, with where its fragment finds the inputs.
struct Region {
  Form form = Form::split;
  const ir::Instruction* site = nullptr;  ///< the FFMA that gives the result
  std::vector<ir::Origin> deleted;
  std::vector<isa::Source> inputs;
};

/// The instructions that compute the result of `site` from `inputs`. Nothing unless all are in its
/// block and serve it alone, and the inputs last until it.
std::optional<Region> find_region(ValueGraph& graph, Position site, Form form,
                                  std::span<const Term> inputs,
                                  analysis::GuardedLiveness& liveness);

}  // namespace ffmafix::rules
