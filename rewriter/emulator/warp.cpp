#include "rewriter/emulator/warp.hpp"

#include <algorithm>

namespace ffmafix::emulator {
namespace {

/// Makes the use of a register that nothing has written show in the results.
constexpr std::uint32_t kUnwritten = 0xdeadbeef;

/// The lanes that wait for the same thing as `path`, if no other is missing; else none.
Mask complete_group(const Warp& warp, const Path& path) {
  const auto partners_of = [&](const Path& each) {
    return each.wait == Wait::warp_sync ? each.partners
                                        : warp.convergence[each.barrier][first_lane(each.lanes)];
  };
  const Mask partners = partners_of(path);
  Mask arrived = 0;
  for (const Path& other : warp.paths) {
    if (other.wait != path.wait || other.barrier != path.barrier) continue;
    if (partners_of(other) == partners) arrived |= other.lanes;
  }
  return (partners & warp.live & ~arrived) == 0 ? arrived : 0;
}

}  // namespace

Warp::Warp(unsigned first_thread, unsigned threads, std::uint64_t entry, unsigned register_count)
    : first_thread(first_thread),
      register_limit(register_count),
      live(threads >= kWarpSize ? kAllLanes : (1U << threads) - 1),
      paths{{.lanes = live, .pc = entry}},
      registers(number(isa::Reg::zero), broadcast(kUnwritten)) {}

Path& Warp::split(std::size_t path, Mask lanes) {
  if (lanes == paths[path].lanes) return paths[path];
  paths[path].lanes &= ~lanes;
  return paths.emplace_back(Path{.lanes = lanes, .pc = paths[path].pc});
}

bool Warp::release_complete_waits() {
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
  for (const Path& path : paths) {
    if (path.wait != Wait::convergence && path.wait != Wait::warp_sync) continue;
    if (const Mask group = complete_group(*this, path); group != 0) {
      release(group);
      release_complete_waits();
      return true;
    }
  }
  return false;
}

bool Warp::abandon_convergence(Mask awaited) {
  const auto path = std::ranges::find_if(paths, [&](const Path& each) {
    return each.wait == Wait::convergence &&
           (convergence[each.barrier][first_lane(each.lanes)] & awaited) != 0;
  });
  if (path == paths.end()) return false;
  const Lanes& partners = convergence[path->barrier];
  const Mask leaving = lanes_where(
      waiting_at(Wait::convergence, path->barrier),
      [&](unsigned lane) { return partners[lane] == partners[first_lane(path->lanes)]; });
  // Or the last of the others would wait for them, perhaps with a lock that other warps spin on.
  leave_convergence(path->barrier, leaving);
  release(leaving);
  return true;
}

void Warp::leave_convergence(unsigned barrier, Mask leaving) {
  Lanes& partners = convergence[barrier];
  const Mask group = partners[first_lane(leaving)];
  for_each_lane(group, [&](unsigned l) {
    if (partners[l] == group) partners[l] = has_lane(leaving, l) ? 0 : group & ~leaving;
  });
}

void Warp::release(Mask lanes) {
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    if ((path->lanes & lanes) == 0) continue;
    *path = {.lanes = path->lanes, .pc = path->pc};
    for (auto other = path + 1; other != paths.end(); ++other) {
      if ((other->lanes & lanes) == 0 || other->pc != path->pc) continue;
      path->lanes |= std::exchange(other->lanes, 0);
    }
  }
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
}

Mask Warp::waiting_at(Wait wait, unsigned barrier) const {
  Mask lanes = 0;
  for (const Path& path : paths) {
    if (path.wait == wait && path.barrier == barrier) lanes |= path.lanes;
  }
  return lanes;
}

bool Block::release_complete_barriers() {
  unsigned live_threads = 0;
  for (const Warp& warp : warps) live_threads += std::popcount(warp.live);
  bool any = false;
  for (unsigned id = 0; id < barriers.size(); ++id) {
    BlockBarrier& barrier = barriers[id];
    const unsigned expected = barrier.expected == 0 ? live_threads : barrier.expected;
    if (barrier.arrived == 0 || barrier.arrived < std::min(expected, live_threads)) continue;
    for (Warp& warp : warps) {
      const Mask waiting = warp.waiting_at(Wait::block_barrier, id);
      if (waiting == 0) continue;
      warp.release(waiting);
      warp.barrier_count = barrier.true_votes;
      warp.barrier_predicate = barrier.reduction == BlockBarrier::Reduction::all
                                   ? barrier.true_votes == barrier.arrived
                                   : barrier.true_votes > 0;
    }
    barrier = {};
    any = true;
  }
  return any;
}

}  // namespace ffmafix::emulator
