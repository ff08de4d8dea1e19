#include "rewriter/analysis/sensitivity.hpp"

namespace ffmafix::analysis {

Sensitivity find_sensitive_ffmas(const ir::Function& function) {
  Sensitivity found;
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (isa::is_ffma(instruction.word)) found[*instruction.origin] = "in-doubt";
    }
  }
  return found;
}

}  // namespace ffmafix::analysis
