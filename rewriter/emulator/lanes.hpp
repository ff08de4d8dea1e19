#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ffmafix::emulator {

inline constexpr unsigned kWarpSize = 32;

/// A bit for each thread of a warp.
using Mask = std::uint32_t;
inline constexpr Mask kAllLanes = ~0U;

template <class T>
using PerLane = std::array<T, kWarpSize>;
using Lanes = PerLane<std::uint32_t>;

constexpr bool has_lane(Mask mask, unsigned lane) { return (mask >> lane & 1) != 0; }
constexpr unsigned first_lane(Mask mask) { return std::countr_zero(mask); }

template <class Visit>
void for_each_lane(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(first_lane(mask));
}

/// The lanes of `among` for which `test` holds.
template <class Test>
Mask lanes_where(Mask among, Test test) {
  Mask result = 0;
  for_each_lane(among, [&](unsigned lane) { result |= Mask{test(lane)} << lane; });
  return result;
}

template <class T>
PerLane<T> broadcast(T value) {
  PerLane<T> lanes;
  lanes.fill(value);
  return lanes;
}

}  // namespace ffmafix::emulator
