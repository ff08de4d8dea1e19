#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace ffmafix::check {

/// The bits of A, B and C.
using Operands = std::array<std::uint32_t, 3>;

/// A fixed list of operands for a fused multiply-add, on which a wrong step is likely to show:
/// special values, sums near a tie, cancellation, and products that overflow or underflow.
std::vector<Operands> hard_operands(std::optional<std::uint32_t> fixed_b);

}  // namespace ffmafix::check
