#pragma once

#include <algorithm>
#include <functional>

#include "rewriter/ir/function.hpp"

namespace ffmafix::passes {

/// Says which instructions a pass replaces. It is asked about inserted ones too.
using Selection = std::function<bool(const ir::Instruction&)>;

inline bool selects_any(const Selection& selected, const ir::Block& block) {
  return std::ranges::any_of(block.instructions, std::cref(selected));
}

}  // namespace ffmafix::passes
