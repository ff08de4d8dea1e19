#pragma once

#include "rewriter/passes/scratch.hpp"
#include "rewriter/passes/selection.hpp"
#include "rewriter/passes/sequence.hpp"

namespace ffmafix::passes {

/// One instruction that is to become a sequence, and what its rule may use.
struct Site {
  const ir::Block& block;
  std::size_t index;
  const analysis::Point& point;
  Scratch scratch;
  const SpillArea& area;
  /// Code that is reached only by branches from the sequence. Each starts with a label.
  std::vector<Sequence>& out_of_line;

  const ir::Instruction& instruction() const { return block.instructions[index]; }
  Sequence new_sequence() const { return {area.arch(), area.scoreboard()}; }
};

/// Writes the sequence for a site. Its last instruction gives the result and is of the same unit as
/// the original. Nothing means that there are too few registers.
using Rule = std::function<std::optional<Sequence>(Site&)>;

/// Calls `visit` with each selected instruction and what is known around it.
void for_each_selected(
    const ir::Function& function, const analysis::RegisterUse& use, const Selection& selected,
    const std::function<void(const ir::Instruction&, const analysis::Point&)>& visit);

/// Replaces each selected instruction by its sequence, in the order of the code, with the spills
/// that the rule has claimed. The function may grow to `count` registers; `use` describes it as
/// given.
Status expand(ir::Function& function, const analysis::RegisterUse& use, unsigned count,
              const Selection& selected, const Rule& rule);

}  // namespace ffmafix::passes
