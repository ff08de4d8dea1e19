#include "rewriter/analysis/register_limits.hpp"

#include <algorithm>

#include "rewriter/isa/target_facts.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix::analysis {
namespace {

/// An SM has four partitions, each with 512 registers per lane, handed out in units of 8.
constexpr unsigned kPartitions = 4, kRegistersPerLane = 512, kUnit = 8, kWarpSize = 32;
constexpr unsigned kMaxCount = 255;

unsigned warps_per_partition(unsigned count) {
  return kRegistersPerLane / unsigned(align_up(std::clamp(count, 1U, kMaxCount), kUnit));
}

unsigned largest_count_for(unsigned warps) {
  return std::min(kMaxCount, kRegistersPerLane / warps / kUnit * kUnit);
}

}  // namespace

unsigned RegisterLimits::with_more(unsigned registers) const {
  return std::min(largest, free_of_cost + unsigned(align_up(registers, kUnit)));
}

unsigned resident_warps(isa::Arch arch, unsigned count) {
  return std::min(warps_per_partition(count), isa::facts_of(arch).most_resident_warps);
}

RegisterLimits register_limits(const ir::Function& function) {
  const ir::Resources& resources = function.resources;
  const unsigned count = std::min(resources.register_count, kMaxCount);
  if (function.linkage != ir::Linkage::kernel || ir::sets_register_count(function)) {
    return {count, count};
  }
  const unsigned warps = warps_per_partition(count);
  const unsigned threads_per_round = kPartitions * kWarpSize;
  const unsigned block_warps = (resources.max_threads + threads_per_round - 1) / threads_per_round;
  const unsigned largest = std::max(
      count, std::min(resources.register_cap, largest_count_for(std::min(warps, block_warps))));
  return {std::min(largest, largest_count_for(resident_warps(function.arch, count))), largest};
}

}  // namespace ffmafix::analysis
