#pragma once

#include <algorithm>

#include "rewriter/isa/arch.hpp"

namespace ffmafix::isa {

/// Which set of fixed latencies a target has. The translator and the check each keep their own
/// numbers for both.
enum class Latencies : std::uint8_t { volta, ampere };

/// How a tensor core adds floating-point products.
struct TensorSums {
  unsigned products;       ///< of 16-bit factors that it adds before it rounds
  unsigned fraction_bits;  ///< that it keeps of each, below the largest exponent
};

/// What differs between targets, apart from their instructions. A fact that a row leaves out is
/// false or 0.
struct TargetFacts {
  Arch arch;

  // Timing
  Latencies latencies;
  /// Cycles between two instructions of a warp on the FP32 pipe.
  unsigned fp32_interval;
  /// 1 where an IMAD leaves half of that pipe free.
  unsigned fp32_interval_after_imad;
  bool fp64_has_scoreboards = false;
  /// All tensor instructions have them, and not only DMMA.
  bool tensor_has_scoreboards = false;
  /// ptxas gives DMMA a scoreboard, but leaves out the wait if enough time has passed.
  bool dmma_wait_is_optional = false;

  // Registers
  /// In each of an SM's four partitions, however few registers they need.
  unsigned most_resident_warps;
  bool has_uniform_registers = false;
  /// ptxas takes the predicate of a vote. Where it never does, neither do we.
  bool votes_into_predicates = false;

  // Control flow
  bool has_collective_warpsync = false;
  /// ptxas parks data in the return PC, which an H100 keeps across branches and calls.
  bool return_pc_holds_data = false;
  /// The low byte of a branch's distance has a field of its own.
  bool splits_branch_distance = false;

  // Memory
  /// Where constant bank 0 has the generic address of the `__constant__` variables.
  unsigned variables_address_at;
  /// The driver's part of shared memory, which precedes a kernel's own.
  unsigned reserved_shared_bytes = 0;
  /// An mbarrier has a count of transactions below its count of arrivals.
  bool mbarrier_counts_transactions = false;

  // Arithmetic
  /// ptxas rounds two floats to halves with one F2FP.
  bool packs_halves = false;
  TensorSums tensor_sums;
};

inline constexpr TargetFacts kTargetFacts[] = {
    {.arch = Arch::sm_70,
     .latencies = Latencies::volta,
     .fp32_interval = 2,
     .fp32_interval_after_imad = 2,
     .fp64_has_scoreboards = true,
     .tensor_has_scoreboards = true,
     .most_resident_warps = 16,
     .variables_address_at = 0x50,
     .tensor_sums = {4, 23}},
    {.arch = Arch::sm_75,
     .latencies = Latencies::volta,
     .fp32_interval = 2,
     .fp32_interval_after_imad = 2,
     .fp64_has_scoreboards = true,
     .tensor_has_scoreboards = true,
     .most_resident_warps = 8,
     .has_uniform_registers = true,
     .variables_address_at = 0x50,
     .tensor_sums = {8, 24}},
    {.arch = Arch::sm_80,
     .latencies = Latencies::ampere,
     .fp32_interval = 2,
     .fp32_interval_after_imad = 2,
     .fp64_has_scoreboards = true,
     .most_resident_warps = 16,
     .has_uniform_registers = true,
     .votes_into_predicates = true,
     .variables_address_at = 0x50,
     .packs_halves = true,
     .tensor_sums = {8, 24}},
    {.arch = Arch::sm_86,
     .latencies = Latencies::ampere,
     .fp32_interval = 1,
     .fp32_interval_after_imad = 1,
     .fp64_has_scoreboards = true,
     .most_resident_warps = 12,
     .has_uniform_registers = true,
     .votes_into_predicates = true,
     .variables_address_at = 0x50,
     .packs_halves = true,
     .tensor_sums = {8, 24}},
    {.arch = Arch::sm_89,
     .latencies = Latencies::ampere,
     .fp32_interval = 1,
     .fp32_interval_after_imad = 1,
     .fp64_has_scoreboards = true,
     .most_resident_warps = 12,
     .has_uniform_registers = true,
     .votes_into_predicates = true,
     .variables_address_at = 0x50,
     .packs_halves = true,
     .tensor_sums = {8, 24}},
    {.arch = Arch::sm_90,
     .latencies = Latencies::ampere,
     .fp32_interval = 1,
     .fp32_interval_after_imad = 2,
     .dmma_wait_is_optional = true,
     .most_resident_warps = 16,
     .has_uniform_registers = true,
     .votes_into_predicates = true,
     .has_collective_warpsync = true,
     .return_pc_holds_data = true,
     .splits_branch_distance = true,
     .variables_address_at = 0xd0,
     .reserved_shared_bytes = 1024,
     .mbarrier_counts_transactions = true,
     .packs_halves = true,
     .tensor_sums = {16, 25}},
};
static_assert(std::ranges::equal(kTargetFacts, kArchs, {}, &TargetFacts::arch));

constexpr const TargetFacts& facts_of(Arch arch) { return kTargetFacts[index_of(arch)]; }

}  // namespace ffmafix::isa
