#pragma once

#include "tests/benchmarks/model/hot_loop.hpp"

/// A cycle model of one of an SM's four partitions. docs/performance.md says what it leaves out.
namespace ffmafix::test {

/// The warps that share a partition.
struct Residency {
  unsigned warps = 1;
  unsigned warps_of_a_block = 1;  ///< these wait for each other at a barrier
};

/// The least cycles between two instructions of a kind. Other instructions pass meanwhile, and each
/// kind is taken to have a timer of its own.
struct Throttles {
  unsigned ffma = 0, dp4a = 0, fp64 = 0;
};

/// A locked card, by its owners' reports.
struct ModelledCard {
  std::string_view name;
  isa::Arch arch;
  Throttles throttles;
};
inline constexpr ModelledCard kCmp170hx{
    "CMP 170HX", isa::Arch::sm_80, {.ffma = 64, .dp4a = 64, .fp64 = 128}};
inline constexpr ModelledCard kCmp50hx{"CMP 50HX", isa::Arch::sm_75, {.ffma = 64, .dp4a = 64}};

/// As many whole blocks of `threads` as the registers allow.
Residency residency_of(const ir::Function& function, unsigned threads);

/// The cycles that the partition spends on each trip of each warp, while all repeat `trip`.
double cycles_per_trip(isa::Arch arch, const Trip& trip, Residency residency,
                       const Throttles& throttles = {});

}  // namespace ffmafix::test
