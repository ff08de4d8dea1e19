#pragma once

#include <span>

#include "rewriter/analysis/register_use.hpp"
#include "rewriter/backend/sites.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::backend {

/// Appends an instruction that saves or restores a value. Such code is rare, and has fixed stalls.
void add_pinned(std::vector<ir::Instruction>& code, isa::Arch arch, isa::Word word, unsigned stall,
                unsigned wait = 0);

/// What all the spills of one function share.
class SpillArea {
 public:
  SpillArea(const ir::Function& function, const Sites& sites);

  isa::Arch arch() const { return arch_; }
  /// The scoreboard for inserted code. Sharing one with the original code only makes waits longer.
  unsigned scoreboard() const { return scoreboard_; }
  /// Empty if the function can have no stack.
  const isa::RegisterSet& spillable() const { return spillable_; }
  /// False in a hand-assembled kernel, whose slots lie below a uniform register instead.
  bool moves_stack_pointer() const { return !base_; }
  /// Whether every spilled register must be back before this instruction.
  bool ends_spills(const ir::Instruction& instruction) const;
  /// A store to the stack or a load from it, given the address of `slot`.
  isa::Word in_slot(isa::Word access, unsigned slot) const;
  void reserve(unsigned bytes) { bytes_ = std::max(bytes_, bytes); }

  /// If anything was spilled, records the stack that it takes and lets `scoreboard` cover each late
  /// use of R1 that had none, since spills move R1.
  void finish(ir::Function& function) const;

  /// The error for an instruction that finds too few registers even with spills.
  Failure no_register(const ir::Instruction& instruction) const;

 private:
  isa::Arch arch_;
  unsigned scoreboard_ = 0;
  isa::RegisterSet spillable_;
  std::optional<isa::UniformReg> base_;
  unsigned bytes_ = 0;
};

/// Gives a scoreboard to each variable-latency instruction that has none, so that a wait can free
/// its registers. For functions in which too few could be spilled otherwise.
void make_all_accesses_waitable(ir::Function& function, unsigned scoreboard);

/// Frees live registers for stretches of one block, whose instructions are visited in order. A
/// value stays on the stack until the last borrower before its next use. R1 is lowered meanwhile,
/// as for `alloca`, so the existing frame and any stack arguments keep their addresses.
class Spiller {
 public:
  Spiller(SpillArea& area, ir::Block& block, std::span<const analysis::Point> points)
      : area_(area), block_(block), points_(points) {}

  /// The registers that are still on the stack at instruction `at`.
  isa::RegisterSet spilled(std::size_t at) const;
  /// Those among `among` that `borrow` could put there.
  isa::RegisterSet candidates(std::size_t at, const isa::RegisterSet& among) const;
  /// Those of the candidates that a slow instruction still uses, so that their spill must pause.
  const isa::RegisterSet& unsettled(std::size_t at) const { return points_[at].recent.registers; }
  /// By register: the instruction before which it would have to be back.
  std::array<std::size_t, 256> deadlines(std::size_t at) const;

  /// Frees `registers`, each spilled or a candidate, for the length of instruction `at`.
  void borrow(std::size_t at, const isa::RegisterSet& registers);

  /// The code to insert before each instruction, or at the end for the block's size. Also adjusts
  /// the block's own stack accesses.
  using Insertions = std::map<std::size_t, std::vector<ir::Instruction>>;
  Insertions finish();

 private:
  struct Spill {
    isa::Reg reg;
    std::size_t first, last;  // borrowers
    std::size_t deadline;
    unsigned slot;
  };
  using Window = std::span<const Spill>;

  bool is_live(const Spill& spill) const;
  void store(std::vector<ir::Instruction>& code, Window window, std::size_t at, int lower) const;
  void reload(std::vector<ir::Instruction>& code, Window window, std::size_t at, int raise) const;
  void insert_window(Insertions& insertions, Window window, std::size_t end);

  SpillArea& area_;
  ir::Block& block_;
  std::span<const analysis::Point> points_;
  std::vector<Spill> spills_;      // in order of their first borrower
  std::vector<std::size_t> open_;  // those whose deadline may lie ahead
};

}  // namespace ffmafix::backend
