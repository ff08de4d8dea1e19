#pragma once

#include "rewriter/ir/function.hpp"

namespace ffmafix::backend {

/// Instructions among which new branches and calls may stand.
struct Code {
  ir::Label label{};
  std::vector<ir::Instruction> instructions;
  /// For each of those, in order: the label of what follows it.
  std::vector<ir::Label> continuations;
};

/// Puts a function's blocks together again, with the code that only new branches reach.
class Layout {
 public:
  void add(ir::Block block);
  void add(Code code, std::vector<ir::Label> table);
  std::vector<Code>& out_of_line() { return out_of_line_; }
  /// Puts the pending code at the last place so far into which no block falls. Call it at the end
  /// of each routine.
  void place_out_of_line();

  /// Nothing if the code has no place that no block falls into.
  std::optional<std::vector<ir::Block>> finish();

 private:
  std::vector<ir::Block> blocks_;
  std::vector<Code> out_of_line_;
  std::optional<std::size_t> gap_;
};

}  // namespace ffmafix::backend
