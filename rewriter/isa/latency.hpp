#pragma once

#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/target_facts.hpp"

/// Distances in cycles that the hardware does not check. Each is the largest over our targets.
namespace ffmafix::isa {

inline constexpr unsigned kSamePipeLatency = 4;
inline constexpr unsigned kCrossPipeLatency = 5;
/// From an FP32 or ALU result to a store, a conversion, FP64 or a branch.
inline constexpr unsigned kToOtherUnitLatency = 8;
/// From setting a predicate to using it as a guard or in a vote.
inline constexpr unsigned kGuardLatency = 13;
/// From setting a scoreboard to a wait that sees it.
inline constexpr unsigned kScoreboardLatency = 2;
inline constexpr unsigned kBranchStall = 6;
inline constexpr unsigned kMaxStall = 15;
/// No fixed-latency instruction touches a register later than this after its issue. The slowest
/// are the tensor instructions, for which ptxas waits at most 24 cycles.
inline constexpr unsigned kLongestLatency = 32;

/// The units whose latencies are known exactly.
constexpr bool is_simple(Unit unit) {
  return unit == Unit::fp32 || unit == Unit::imad || unit == Unit::alu;
}

constexpr bool uses_fp32_pipe(Unit unit) { return unit == Unit::fp32 || unit == Unit::imad; }

/// From a register's write by one simple unit to its read by another.
constexpr unsigned simple_latency(Unit producer, Unit consumer) {
  return uses_fp32_pipe(producer) == uses_fp32_pipe(consumer) ? kSamePipeLatency
                                                              : kCrossPipeLatency;
}

/// How long after its issue an instruction may touch a register, apart from what scoreboards guard.
/// FP16 has a scoreboard for some chips of sm_70 and sm_75, and keeps its latency for the others.
constexpr unsigned latency_bound(const Effects& effects) {
  const Unit unit = effects.unit;
  if (unit == Unit::tensor || unit == Unit::warpgroup || unit == Unit::fp64) return kLongestLatency;
  return unit == Unit::variable && effects.pipe != Pipe::fp16 ? kScoreboardLatency : 16;
}

/// From the last read of a scratch register to a write of it by a unit that is not simple. With the
/// 4 cycles before that read, it is what ptxas leaves between two such writes.
constexpr unsigned overwrite_latency(Arch arch) {
  return facts_of(arch).latencies == Latencies::volta ? 4 : 2;
}

inline constexpr unsigned kAluInterval = 2, kImadInterval = 2;

inline constexpr unsigned kLongestStallWithoutYield = 11;

/// A drain lasts at least as long as the longest stall, which earlier toolkits use in its place.
constexpr unsigned stall_of(Word word) { return drains(word) ? kMaxStall : kStall.get(word); }

/// With the control bits of unoptimised code: a drain, and nothing else.
constexpr Word draining(Word word) {
  return kReadBarrier.set(kWriteBarrier.set(kControl.set(word, 0), kNoBarrier), kNoBarrier);
}

/// Sets the stall as ptxas would: arithmetic yields on a long one, a NOP always, and the rest only
/// where it has to. One that yields has no reuse flags.
constexpr Word with_stall(Word word, unsigned cycles, Pipe pipe = Pipe::fp32) {
  assert(cycles > 0);
  const bool yields =
      pipe == Pipe::nop || cycles > (is_arithmetic(pipe) ? 2 : kLongestStallWithoutYield);
  return kNoYield.set(kStall.set(yields ? kReuse.set(word, 0) : word, cycles), !yields);
}

/// Adds the scoreboards in `mask` to those that the instruction waits for.
constexpr Word waiting_for(Word word, unsigned mask) {
  return kWaitMask.set(word, kWaitMask.get(word) | mask);
}

}  // namespace ffmafix::isa
