#pragma once

#include "rewriter/check/graph.hpp"

namespace ffmafix::check {

/// Fails if the original has a hazard by our own rules: a read too soon after a write of fixed
/// latency, or a use of what a queued instruction may still read or write. The translator and the
/// rest of the check infer from the original what is safe, so they need to understand its timing.
Status check_original_timing(const Code& code, const Graph& graph);

}  // namespace ffmafix::check
