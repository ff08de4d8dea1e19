#pragma once

#include <span>

#include "rewriter/analysis/register_use.hpp"

namespace ffmafix::passes {

/// Replaces those DP4As of one block that can share their operands and find free registers among
/// `count`. Each second IDP.2A takes its DP4A's place. The first and the PRMTs move up until their
/// latency is hidden, and widened bytes serve for as long as their registers stay free.
void schedule_dot_products(const ir::Function& function, ir::Block& block,
                           std::span<const analysis::Point> points, unsigned count);

}  // namespace ffmafix::passes
