#pragma once

#include <array>

#include "rewriter/check/code.hpp"

namespace ffmafix::check {

/// The registers that instructions of variable latency may still read or write.
class Flight {
 public:
  const isa::RegisterSet& being_written() const { return all_.writes; }
  isa::RegisterSet busy() const { return all_.reads | all_.writes; }

  void wait(unsigned scoreboards);
  /// Adds the instruction's registers if it finishes late.
  void issue(isa::Arch arch, const Instruction& instruction);
  /// In code that is right, what an instruction uses at once was ready.
  void learn_from(const Instruction& instruction);
  /// Returns whether this grew.
  bool merge(const Flight& other);

 private:
  struct Pending {
    isa::RegisterSet reads, writes;
  };
  void sum_up();

  /// By scoreboard. The last has those without one, which no wait covers.
  std::array<Pending, isa::kScoreboards + 1> pending_;
  Pending all_;
  unsigned in_use_ = 0;  ///< a bit for each of `pending_` that may hold something
};

/// Whether the hardware interlocks none of the instruction's results, and none is late.
constexpr bool is_quick(isa::Unit unit) {
  return unit == isa::Unit::fp32 || unit == isa::Unit::imad || unit == isa::Unit::alu;
}

/// Whether results pass between the two as they do within either.
constexpr bool share_pipe(isa::Unit a, isa::Unit b) {
  return a == b || (is_quick(a) && is_quick(b) && a != isa::Unit::alu && b != isa::Unit::alu);
}

bool finishes_late(isa::Arch arch, const Instruction& instruction);

}  // namespace ffmafix::check
