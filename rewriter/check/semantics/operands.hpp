#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

namespace ffmafix::check {

/// The bits of A, B and C.
using Operands = std::array<std::uint32_t, 3>;

/// A fixed list of operands for a fused multiply-add, on which a wrong step is likely to show:
/// special values, sums near a tie, cancellation, and products that overflow or underflow.
std::vector<Operands> hard_operands(std::optional<std::uint32_t> fixed_b);

/// A fixed stream of operands for code of any kind: the edges of floats and integers, values beside
/// the code's own literals and beside each other, and random ones.
class MixedOperands {
 public:
  explicit MixedOperands(std::vector<std::uint32_t> literals) : literals_(std::move(literals)) {}

  void draw(std::span<std::uint32_t> operands);

 private:
  std::vector<std::uint32_t> literals_;
  std::mt19937 engine_;
};

}  // namespace ffmafix::check
