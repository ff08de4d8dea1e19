#pragma once

#include <functional>

#include "rewriter/analysis/values.hpp"
#include "rewriter/ir/function.hpp"

namespace ffmafix::analysis {

struct FfmaOperands {
  ValueId a, b, c;
};

/// Gives the value of an FFMA's result.
using FfmaVisitor = std::function<ValueId(const ir::Instruction&, FfmaOperands)>;

/// Whether a value that a loop carries gets a second operand at the end: what the loop made of it.
enum class Loops { open, closed };

/// Follows values through registers, spill slots and merges, and shows each reachable FFMA to
/// `visit` once, after those that feed it. Loops are not iterated: what one changes is a new value.
void follow_values(const ir::Function& function, Values& values, const FfmaVisitor& visit,
                   Loops loops = Loops::open);

/// The compiler's own routines for subnormal and huge operands, where a product alone can overflow.
bool is_runtime_routine(std::string_view name);

}  // namespace ffmafix::analysis
