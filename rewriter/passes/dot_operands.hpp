#pragma once

#include <span>

#include "rewriter/ir/function.hpp"
#include "rewriter/isa/encode.hpp"

namespace ffmafix::passes {

/// The registers that `operand` of `dp4a` is read from.
isa::RegisterSet registers_of(const isa::DotOperand& operand, const ir::Instruction& dp4a);

/// Which DP4As of a block read the same bytes, with no fence in between.
class DotOperands {
 public:
  explicit DotOperands(std::span<const ir::Instruction> block);

  /// False for other instructions, and for a DP4A with a relocation or a guard: under a guard the
  /// operand may not have arrived in the other lanes.
  bool can_share(std::size_t index) const { return values_[index].has_value(); }

  struct Use {
    std::size_t index;
    bool exchanged;  ///< the bytes are its second operand
  };
  /// In order, the uses of the bytes of `first`, from that one on.
  std::span<const Use> uses_from(Use first) const;

 private:
  std::vector<std::optional<std::array<std::size_t, 2>>> values_;  // by instruction and operand
  std::vector<std::vector<Use>> uses_;                             // by value
};

}  // namespace ffmafix::passes
