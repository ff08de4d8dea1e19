#pragma once

#include "rewriter/ir/function.hpp"

namespace ffmafix::passes {

/// New code, written in order. Each instruction is given the stall or the wait that its sources
/// need. The registers and predicates that it reads from outside must be ready for an FP32
/// instruction in the first cycle.
class Sequence {
 public:
  struct Step {
    std::optional<ir::Label> label;
    ir::Instruction instruction;
  };

  Sequence(isa::Arch arch, unsigned scoreboard) : arch_(arch), scoreboard_(scoreboard) {}

  isa::Arch arch() const { return arch_; }

  /// The result stays valid until the next call.
  ir::Instruction& add(isa::Word word);
  void add_with_target(isa::Word word, ir::Label target) { add(word).target = target; }
  /// Names the next instruction.
  void label(ir::Label name) { next_label_ = name; }
  /// Keeps the next instruction at least this far from the last.
  void pause(unsigned cycles) { next_time_ = std::max(next_time_, times_.back() + cycles); }

  /// Makes the sequence stand in for `original`: it waits as that did, and its last instruction,
  /// which gives the result, keeps the same distance from the code that follows.
  void replace(const ir::Instruction& original);
  /// Ends a sequence whose last instruction is a branch.
  void close();

  const std::vector<Step>& steps() const { return steps_; }

 private:
  unsigned earliest(const ir::Instruction& instruction) const;

  isa::Arch arch_;
  unsigned scoreboard_;
  std::vector<Step> steps_;
  std::vector<unsigned> times_;
  unsigned next_time_ = 0;
  bool must_wait_ = false;
  std::optional<ir::Label> next_label_;
};

/// Appends a step to `blocks`. It starts a block if it has a label, or follows a branch.
void append_step(ir::Function& function, std::vector<ir::Block>& blocks,
                 const Sequence::Step& step);

}  // namespace ffmafix::passes
