#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "rewriter/check/semantics/site.hpp"

namespace ffmafix::check {

/// What a mode promises for the FFMAs of one function. The default promises nothing.
struct Promise {
  bool leaves_none = false;
  bool keeps_all_bits = false;
  /// Otherwise, the offsets of those that may not be split.
  std::set<std::uint32_t> sensitive;
  /// Those whose results may be bounded: they belong to a library function that tolerates it.
  std::set<std::uint32_t> approximable;

  /// The least that may be kept of the result of the instruction at `offset`.
  Fidelity allows(std::uint32_t offset) const {
    if (keeps_all_bits) return Fidelity::same_bits;
    if (!sensitive.contains(offset)) return Fidelity::rounded_twice;
    return approximable.contains(offset) ? Fidelity::bounded : Fidelity::same_bits;
  }
};

/// By section.
using Promises = std::map<std::uint32_t, Promise>;

}  // namespace ffmafix::check
