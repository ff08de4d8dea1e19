#pragma once

#include <map>

#include "rewriter/isa/opcode.hpp"

namespace ffmafix::check {

/// What has become of the reachable instructions of the functions that changed.
struct Summary {
  unsigned functions = 0;
  unsigned split = 0;                      ///< FFMAs that are an FMUL and an FADD
  unsigned exact = 0;                      ///< FFMAs that are other code, with the same bits
  unsigned kept = 0;                       ///< FFMAs that are still there
  unsigned deleted = 0;                    ///< FFMAs that went with a region
  unsigned bounded = 0;                    ///< results of any instruction that stay within a bound
  std::map<isa::Opcode, unsigned> others;  ///< replaced with the same bits

  Summary& operator+=(const Summary& other) {
    functions += other.functions;
    split += other.split;
    exact += other.exact;
    kept += other.kept;
    deleted += other.deleted;
    bounded += other.bounded;
    for (const auto& [opcode, count] : other.others) others[opcode] += count;
    return *this;
  }
};

}  // namespace ffmafix::check
