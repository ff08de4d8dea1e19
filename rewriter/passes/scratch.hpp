#pragma once

#include "rewriter/passes/spill.hpp"

namespace ffmafix::passes {

/// The scratch registers that one sequence needs.
struct Demand {
  unsigned pairs = 0;  ///< each starts at an even register
  unsigned singles = 0;
};

/// The pairs first, both halves in turn, then the singles.
using Assignment = std::vector<isa::Reg>;

isa::RegisterSet set_of(const Assignment& registers);

/// Takes the lowest registers of `available`, so that new ones come last.
std::optional<Assignment> assign(isa::RegisterSet available, Demand demand);

/// The registers and predicates that a sequence in place of `instruction` may overwrite.
isa::RegisterSet free_registers(const ir::Instruction& instruction, const analysis::Point& point,
                                unsigned count);

/// Finds scratch registers for the sequence that replaces one instruction.
class Scratch {
 public:
  Scratch(Spiller& spiller, std::size_t at, const ir::Instruction& instruction,
          const analysis::Point& point, unsigned count);

  /// Those that hold nothing, with or without spills.
  const isa::RegisterSet& free() const { return free_; }
  /// Those that need no new spill, and that `claim` has not been given.
  const isa::RegisterSet& available() const { return available_; }
  /// With those that could be spilled.
  isa::RegisterSet obtainable() const { return available_ | spillable_; }

  /// Available registers, then the spills that need no pause and last longest.
  /// Nothing if they are too few.
  std::optional<Assignment> find(Demand demand) const;
  /// Takes obtainable registers, and spills those that are not free.
  void claim(const isa::RegisterSet& registers);

 private:
  Spiller& spiller_;
  std::size_t at_;
  isa::RegisterSet free_, available_, spillable_;
};

}  // namespace ffmafix::passes
