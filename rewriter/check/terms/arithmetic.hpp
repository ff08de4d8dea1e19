#pragma once

#include "rewriter/check/terms/terms.hpp"

namespace ffmafix::check {

/// Whether `compute` knows the operation. It gives a MUFU's true value, which a card only nears.
constexpr bool is_computable(Op op) {
  return op != Op::unknown && op != Op::constant && op != Op::stand_in &&
         op != Op::division_check && op != Op::shuffle && op != Op::lane;
}

/// What the GPU gives for `term`, if its inputs have these bits before their signs are applied. A
/// predicate is 0 or 1. The host must round to nearest and keep subnormals.
std::uint64_t compute(const Term& term, std::array<std::uint64_t, 3> inputs);

double half_value(std::uint16_t bits);

inline constexpr std::size_t kBatchSize = 64;
using Batch = std::array<std::uint64_t, kBatchSize>;

/// The same for many trials at once. `result` is none of the inputs.
void compute(const Term& term, const Batch& a, const Batch& b, const Batch& c, Batch& result);

}  // namespace ffmafix::check
