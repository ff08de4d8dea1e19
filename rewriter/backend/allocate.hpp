#pragma once

#include <span>

#include "rewriter/analysis/register_use.hpp"
#include "rewriter/backend/lifetimes.hpp"

/// Chooses the registers of all new code. A register or a predicate is named by its place in a
/// RegisterSet.
namespace ffmafix::backend {

/// Narrows `options` to those that are `better`, if any is.
inline void prefer(isa::RegisterSet& options, const isa::RegisterSet& better) {
  if (options.intersects(better)) options &= better;
}

/// The registers and predicates that any operation may overwrite in the place of `site`, in a
/// function of `count` registers.
isa::RegisterSet free_registers(const ir::Instruction& site, const analysis::Point& point,
                                unsigned count);

/// What the last operation before `result` may overwrite besides: the inputs that die, and the
/// result's own register. Some may be in flight.
isa::RegisterSet expiring_registers(const ir::Instruction& site, const analysis::Point& point,
                                    unsigned count, const rules::Operation& result);

/// The registers for the first operation of a lone fragment in the place of `site`.
isa::RegisterSet lone_registers(const ir::Instruction& site, const analysis::Point& point,
                                unsigned count, const rules::Fragment& fragment);

/// A register for each slot of a Demand.
// NOLINTNEXTLINE(bugprone-exception-escape): a move of a small vector allocates nothing.
struct Assignment {
  boost::container::small_vector<std::uint16_t, 16> general, predicates;

  isa::RegisterSet all() const;
  unsigned place_of(const Lifetime& lifetime, rules::Shape shape) const {
    return (shape == rules::Shape::predicate ? predicates : general)[lifetime.slot];
  }
};

/// Takes the lowest registers of `available`, so that new ones come last.
std::optional<Assignment> assign(isa::RegisterSet available, Demand demand);

/// As `assign`, but takes each time the register or pair with the greatest merit.
std::optional<Assignment> assign_by_merit(isa::RegisterSet available, Demand demand,
                                          const std::array<std::size_t, 256>& merit);

/// What speaks for one register or another, from most to least.
struct Wishes {
  isa::RegisterSet avoided;
  /// The value should outlast these instructions, or as many of them as it can.
  std::span<const ir::Instruction> outlast;
  std::optional<unsigned> bank;
  isa::RegisterSet own;      ///< they take nothing from other fragments
  isa::RegisterSet counted;  ///< the function has them anyway
};

std::optional<unsigned> choose(isa::RegisterSet options, rules::Shape shape, const Wishes& wishes);

/// The registers that a value of `shape` takes from `place` on.
isa::RegisterSet registers_at(unsigned place, rules::Shape shape);

unsigned predicate_count(const isa::RegisterSet& registers);

}  // namespace ffmafix::backend
