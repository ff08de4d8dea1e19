#pragma once

#include "rewriter/isa/encode.hpp"
#include "rewriter/passes/scratch.hpp"
#include "rewriter/passes/sequence.hpp"

namespace ffmafix::passes {

/// Writes the instructions that give FFMA's bits without FFMA. docs/accuracy.md has the argument.
///
/// The fast part leaves a rounded sum and a correction, and the result is their difference. Where
/// that would overflow or underflow in any lane, the whole warp takes the complete part, through
/// FP64, so the sequence never diverges and needs no convergence barrier.
class ExactSequence {
 public:
  static constexpr Demand kScratch{.pairs = 3, .singles = 1};

  /// `ffma.a` is a register and `ffma.b` a register or a foldable immediate. With flushing,
  /// `ffma.c` has been flushed. `scratch` starts with the registers of `kScratch`.
  ExactSequence(const isa::Ffma& ffma, const Assignment& scratch, isa::Pred predicate);

  /// Whether an immediate factor can be halved now rather than by the code.
  static bool is_foldable(const isa::Source& factor);

  /// Goes to `complete` if a lane in which `guard` holds is out of range.
  void write_fast(Sequence& code, isa::Condition guard, ir::Label complete) const;
  /// Leaves the same two registers as the fast part, for any operands.
  void write_complete(Sequence& code) const;
  /// The FADD that rounds once, saturates and makes a NaN canonical.
  isa::Word result(isa::Reg dest, bool saturate) const;

 private:
  void write_wide_sum(Sequence& code) const;
  void write_flush_of_result(Sequence& code) const;

  isa::Source a_, b_, c_;
  isa::FloatMode mode_;
  /// Rounding down is computed as the negation of rounding up, which gets the zeros' signs right.
  bool mirrored_;
  isa::Rounding rounding_;
  std::array<isa::Reg, 3> pairs_;
  isa::Reg sum_, correction_;
  isa::Pred predicate_;
};

/// A copy of `source` with its modifiers applied, flushed if asked. It changes no other value.
isa::Word copy_float(isa::Reg dest, const isa::Source& source, bool flush);

}  // namespace ffmafix::passes
