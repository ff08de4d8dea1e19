#pragma once

#include <span>

#include "rewriter/analysis/register_use.hpp"
#include "rewriter/passes/selection.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::passes {

/// The registers that can take the product if the FMUL stands where `ffma` does, in a function of
/// `count` registers.
isa::RegisterSet product_registers(const ir::Instruction& ffma, const analysis::Point& point,
                                   unsigned count);

/// Splits the selected FFMAs of one block. Each FADD takes its FFMA's place. Each FMUL moves up
/// until its latency is hidden, as far as its operands and a free register allow.
Status schedule_products(const ir::Function& function, ir::Block& block,
                         std::span<const analysis::Point> points, const Selection& selected,
                         unsigned count);

}  // namespace ffmafix::passes
