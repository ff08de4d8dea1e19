#pragma once

#include "rewriter/backend/allocate.hpp"
#include "rewriter/backend/spill.hpp"

namespace ffmafix::backend {

/// Frees live registers and predicates for the sites of one block, which are visited in order. A
/// register's value waits on the stack, and a predicate's in a register.
class Borrower {
 public:
  Borrower(SpillArea& area, ir::Block& block, std::span<const analysis::Point> points,
           unsigned count)
      : arch_(area.arch()),
        block_(block),
        points_(points),
        count_(count),
        spiller_(area, block, points) {}

  /// Those that are free at instruction `at`, or on the stack already.
  isa::RegisterSet available(std::size_t at) const;
  /// With those that could be borrowed.
  isa::RegisterSet obtainable(std::size_t at) const;
  /// Available registers, then those whose spills need no pause and last longest.
  std::optional<Assignment> find(std::size_t at, Demand demand,
                                 const isa::RegisterSet& except = {}) const;

  /// `registers` with all available ones. Up to `count`, also with those that could stay on the
  /// stack past instruction `until` without a wait first.
  isa::RegisterSet extend(std::size_t at, isa::RegisterSet registers, unsigned count,
                          std::optional<std::size_t> until) const;

  /// These return false if the registers are too few.
  bool borrow(std::size_t at, isa::RegisterSet registers);
  bool borrow_for_lone(std::size_t at, const rules::Fragment& fragment);

  /// Puts the code for all that into the block. Returns whether there is any.
  bool finish();

 private:
  isa::RegisterSet free(std::size_t at) const;
  void keep_predicates(std::size_t at, const isa::RegisterSet& predicates,
                       const Assignment& keepers);

  const isa::Arch arch_;
  ir::Block& block_;
  const std::span<const analysis::Point> points_;
  const unsigned count_;
  Spiller spiller_;
  Spiller::Insertions saves_, restores_;
};

}  // namespace ffmafix::backend
