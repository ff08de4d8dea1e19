#pragma once

#include "tests/benchmarks/model/hot_loop.hpp"

/// A cycle model of one of an SM's four partitions. docs/performance.md says what it leaves out.
namespace ffmafix::test {

/// The warps that share a partition.
struct Residency {
  unsigned warps = 1;
  unsigned warps_of_a_block = 1;  ///< these wait for each other at a barrier
};

/// As many whole blocks of `threads` as the registers allow.
Residency residency_of(const ir::Function& function, unsigned threads);

/// The cycles that the partition spends on each trip of each warp, while all repeat `trip`.
double cycles_per_trip(isa::Arch arch, const Trip& trip, Residency residency);

}  // namespace ffmafix::test
