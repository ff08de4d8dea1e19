#pragma once

#include <functional>
#include <span>

#include "rewriter/ir/function.hpp"

/// A reuse flag keeps a source in a cache, one entry for each operand slot and register bank, until
/// the next read through that entry. Writes do not reach the cache, so a flag whose reader has gone
/// can hand a later instruction a stale value.
namespace ffmafix::backend {

/// Clears the flags that `before` may have set for a reader of `registers` that follows it.
void drop_reuse_of(std::span<ir::Instruction> before, isa::RegisterSet registers);

/// Clears the flags that may have been set for the instructions that are about to be replaced.
void drop_reuse_for(std::span<ir::Instruction> block,
                    const std::function<bool(const ir::Instruction&)>& selected);

/// Clears the flags of each tensor instruction whose next one is `selected`.
void drop_tensor_reuse_for(std::span<ir::Instruction> block,
                           const std::function<bool(const ir::Instruction&)>& selected);

/// Clears the flags of the instruction that directly precedes new code.
void drop_reuse_before_insertion(ir::Instruction& instruction);

/// Recomputes the flags of a block's FP32 instructions, whose stalls are final. May swap the two
/// sources of the sums marked in `swappable`, so that they do not evict a factor.
void assign_fp32_reuse(std::span<ir::Instruction> block, const std::vector<bool>& swappable);

}  // namespace ffmafix::backend
