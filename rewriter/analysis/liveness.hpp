#pragma once

#include "rewriter/ir/control_flow.hpp"

namespace ffmafix::analysis {

/// By block: the registers whose values may be needed after its last instruction, by a callee or by
/// a caller too. The sets err on the large side: a guarded write or a call ends no value's life.
std::vector<isa::RegisterSet> live_out_of_blocks(const ir::Function& function,
                                                 const std::vector<ir::Edges>& graph);

[[gnu::always_inline]] inline isa::RegisterSet live_before(const ir::Instruction& instruction,
                                                           isa::RegisterSet live_after) {
  const isa::Effects& effects = instruction.effects;
  if (isa::is_unguarded(instruction.word) && !effects.writes_partly) live_after -= effects.writes;
  return live_after |= effects.reads;
}

}  // namespace ffmafix::analysis
