#pragma once

#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {

/// a*b + c
struct Fma {
  Value a, b, c;
  isa::FloatMode mode;
};

inline Fma fma_of(const ir::Instruction& instruction) {
  const isa::Ffma ffma = isa::decode_fp32(instruction.word);
  return {input_of(instruction, ffma.a), input_of(instruction, ffma.b),
          input_of(instruction, ffma.c), ffma.mode};
}

inline isa::Reg dest_of(const ir::Instruction& instruction) {
  return isa::Reg(isa::kDest.get(instruction.word));
}

}  // namespace ffmafix::rules
