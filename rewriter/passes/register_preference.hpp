#pragma once

#include "rewriter/isa/registers.hpp"

namespace ffmafix::passes {

/// Narrows `options` to those that are `better`, if any is.
inline void prefer(isa::RegisterSet& options, const isa::RegisterSet& better) {
  if (options.intersects(better)) options &= better;
}

/// The registers of the bank that `reg` is not in.
inline isa::RegisterSet other_bank(isa::Reg reg) {
  static constexpr isa::RegisterSet kEven = [] {
    isa::RegisterSet registers;
    for (unsigned i = 0; i < number(isa::Reg::zero); i += 2) registers.insert(isa::Reg(i));
    return registers;
  }();
  return kEven.contains(reg) ? isa::RegisterSet::all_general() - kEven : kEven;
}

}  // namespace ffmafix::passes
