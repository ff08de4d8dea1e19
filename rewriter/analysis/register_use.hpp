#pragma once

#include "rewriter/analysis/in_flight.hpp"
#include "rewriter/analysis/register_limits.hpp"
#include "rewriter/ir/control_flow.hpp"

namespace ffmafix::analysis {

struct Flight {
  isa::RegisterSet busy;
  isa::RegisterSet being_written;
};

/// What is known of the registers around one instruction. The in-flight sets describe the moment
/// just after the instruction before it has issued, so they hold anywhere between the two.
struct Point {
  isa::RegisterSet live_after;
  Flight flight;
  Flight flight_at_issue;  ///< once that one's stall has passed, and this one's wait
  InFlight::Recent recent;
  isa::RegisterSet unwaitable;
  unsigned busy_scoreboards = 0;
  unsigned stack_pointer_scoreboards = 0;
  /// The register count that USETMAXREG has put in force, if any has.
  std::optional<unsigned> count_in_force;

  /// The general registers that exist here if the function's count is `count`, without R1.
  isa::RegisterSet existing(unsigned count) const;
};

/// Liveness and in-flight registers for a whole function. It keeps only each block's borders, and
/// stays true for a block as long as that block is unchanged.
class RegisterUse {
 public:
  explicit RegisterUse(const ir::Function& function);

  /// Follows changes that leave the same values live between blocks, such as spills. Liveness is
  /// not solved again: a routine's spill would seem to read that register from every caller.
  void update_in_flight(const ir::Function& function);

  /// A point for each instruction of the block with this index.
  std::vector<Point> points(ir::BlockIndex index, const ir::Block& block) const;

 private:
  struct State {
    InFlight in_flight;
    std::optional<unsigned> count_in_force;
    bool reached = false;
  };

  void step(State& state, const ir::Instruction& instruction) const;
  bool merge(State& into, const State& from) const;

  isa::Arch arch_;
  unsigned initial_count_;
  std::vector<ir::Edges> graph_;
  std::vector<isa::RegisterSet> live_out_;
  std::vector<State> at_entry_;
};

/// Whether no instruction may be moved across this one, and no spill held across it.
bool is_fence(const ir::Instruction& instruction);

}  // namespace ffmafix::analysis
