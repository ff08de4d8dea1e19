#pragma once

#include <optional>
#include <string>

#include "rewriter/rules/registry.hpp"

/// The kernels by which `probe` decides on the tensor rules. Like a real product, each works on a
/// tile, so that its lowered instructions share their shuffles and conversions.
namespace ffmafix::probe {

inline constexpr const char* kTileKernel = "tile";
/// Tensor instructions in a round of the kernel, whose parameters are a buffer and the rounds.
inline constexpr unsigned kTileInstructions = 4;

/// Nothing if cards of this architecture lack the rule's instruction.
std::optional<std::string> tile_ptx(Rule rule, unsigned sm);

}  // namespace ffmafix::probe
