#pragma once

#include <span>

#include "rewriter/analysis/register_use.hpp"

namespace ffmafix::passes {

using Cycle = int;

/// What the instructions from the next one up to some later one still have to do.
struct Window {
  isa::RegisterSet written, used;
  bool waits = false;
};

/// Lays out one block anew, with simple instructions inserted. No two original instructions come
/// closer or change order, so every latency that ptxas allowed for still holds.
class Timeline {
 public:
  Timeline(isa::Arch arch, std::span<const ir::Instruction> input,
           std::span<const analysis::Point> points);

  /// The first original instruction that has not issued.
  std::size_t next() const { return next_; }
  /// From that one to a later one, in the original's cycles.
  Cycle distance_to(std::size_t index) const {
    return original_time_[index] - original_time_[next_];
  }
  /// When it can issue, as far as stalls, pipes and the last scratch registers go.
  Cycle slot() const;
  /// When a new instruction can issue, as far as its pipe goes.
  Cycle first_cycle(isa::Unit unit) const;
  /// When it can read `operands` of instruction `user`, whose writers have all issued.
  Cycle operand_time(std::size_t user, const isa::RegisterSet& operands, isa::Unit unit) const;

  /// What is in flight for a new instruction.
  const analysis::Flight& flight() const;
  /// Those that an original instruction writes too shortly before `time` for them to be
  /// overwritten.
  isa::RegisterSet just_written(Cycle time) const;
  /// Whether new code may stand here without `take_place_of_next`.
  bool may_insert() const;
  /// Whether `operands` already hold what instruction `user`, after `window`, will find in them.
  bool is_readable(std::size_t user, const isa::RegisterSet& operands, const Window& window) const;
  /// Extends `window` over instruction `index`, which still has to read `reads`.
  void pass_over(std::size_t index, const isa::RegisterSet& reads, Window& window) const;

  /// Lets the following new code start when the next instruction would have, and with its wait.
  void take_place_of_next();
  bool has_taken_place() const { return has_waited_; }

  void insert(ir::Instruction instruction, Cycle time);
  /// Issues the next original instruction, or a `replacement` that reads `scratch`.
  void issue_next() { issue_next(input_[next_], slot(), {}); }
  void issue_next(const ir::Instruction& replacement, Cycle time, const isa::RegisterSet& scratch);

  std::size_t size() const { return output_.size(); }
  /// The block, with its stalls set.
  std::vector<ir::Instruction> finish();

 private:
  static constexpr Cycle kLongAgo = -100;

  struct Write {
    std::size_t index;
    Cycle issue;
  };
  struct ScratchRead {
    isa::RegisterSet registers;
    Cycle issue = kLongAgo;
  };
  /// When each pipe has last taken an instruction.
  struct Pipes {
    Cycle fp32 = kLongAgo, imad = kLongAgo, alu = kLongAgo;
    void take(isa::Unit unit, Cycle time);
    Cycle free_for(isa::Unit unit, isa::Arch arch) const;
  };

  Cycle first_free_cycle() const { return times_.empty() ? 0 : times_.back() + 1; }
  /// When a unit that is not simple may write those of `registers` that were scratch.
  Cycle release_time(const isa::RegisterSet& registers) const;
  bool has_yet_to_wait(std::size_t index) const;
  void append(const ir::Instruction& instruction, Cycle time);

  const isa::Arch arch_;
  const std::span<const ir::Instruction> input_;
  const std::span<const analysis::Point> points_;
  std::vector<Cycle> original_time_;

  std::size_t next_ = 0;
  Cycle stall_end_ = 0;  // of the original instruction before that
  bool has_waited_ = false;
  Cycle place_taken_at_ = 0;
  unsigned wait_to_hand_on_ = 0;
  std::vector<Write> recent_writes_;
  Pipes pipes_, pipes_of_new_code_;
  std::array<ScratchRead, 2> last_scratch_reads_;  // no more fit into the overwrite latency

  std::vector<ir::Instruction> output_;
  std::vector<Cycle> times_;
};

/// `word` as the instruction that stands in the place of `original` and gives its result.
ir::Instruction in_place_of(const ir::Instruction& original, isa::Arch arch, isa::Word word);

}  // namespace ffmafix::passes
