#pragma once

#include "rewriter/check/alignment.hpp"
#include "rewriter/check/clock.hpp"

namespace ffmafix::check {

/// What the original's instructions may have left unfinished when a block of the rewrite starts.
/// Inserted ones must finish within their own block.
struct Boundary {
  Flight flight;
  BusyRegisters busy;
  unsigned registers = ~0U;  ///< the count in force

  /// Returns whether this changed.
  bool merge(const Boundary& other);
};

/// By block.
std::vector<Boundary> find_boundaries(const Versions& versions, const Alignment& alignment);

/// The count in force after an instruction, which only USETMAXREG changes.
inline unsigned registers_after(const Instruction& instruction, unsigned registers) {
  constexpr isa::Field kRequested{32, 10};
  if (instruction.effects.opcode != isa::Opcode::usetmaxreg) return registers;
  const auto requested = unsigned(kRequested.get(instruction.word));
  return isa::is_unguarded(instruction.word) ? requested : std::min(requested, registers);
}

}  // namespace ffmafix::check
