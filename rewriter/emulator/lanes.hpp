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

/// Of 8 by 8 elements of 16 bits, which lie row by row in the lanes.
inline Lanes transposed_tile(const Lanes& tile) {
  using Elements = std::array<std::uint16_t, 2 * kWarpSize>;
  const auto from = std::bit_cast<Elements>(tile);
  Elements to;
  for (unsigned i = 0; i < to.size(); ++i) to[i] = from[i % 8 * 8 + i / 8];
  return std::bit_cast<Lanes>(to);
}

}  // namespace ffmafix::emulator
