#pragma once

#include "rewriter/ir/control_flow.hpp"

namespace ffmafix::analysis {

/// By block: the registers whose values may be needed after its last instruction, by a callee or by
/// a caller too. The sets err on the large side: a guarded write or a call ends no value's life.
std::vector<isa::RegisterSet> live_out_of_blocks(const ir::Function& function,
                                                 const std::vector<ir::Edges>& graph);

isa::RegisterSet live_before(const ir::Instruction& instruction, isa::RegisterSet live_after);

}  // namespace ffmafix::analysis
