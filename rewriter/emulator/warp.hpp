#pragma once

#include <vector>

#include "rewriter/emulator/hazards.hpp"
#include "rewriter/emulator/launch.hpp"

namespace ffmafix::emulator {

enum class Wait : std::uint8_t { nothing, convergence, warp_sync, block_barrier };

/// Threads of a warp that run together. Paths part at branches, and join only where the code says.
struct Path {
  Mask lanes = 0;
  std::uint64_t pc = 0;
  Wait wait = Wait::nothing;
  unsigned barrier = 0;  ///< which convergence or block barrier it waits at
  Mask partners = 0;     ///< the lanes that a WARPSYNC waits for
  unsigned yields = 0;   ///< how often it has let the warp's other paths run
};

struct Warp {
  Warp(unsigned first_thread, unsigned threads, std::uint64_t entry, unsigned register_count);

  /// Moves `lanes` of a path to a new one, and returns it. It is the same path if they are all.
  Path& split(std::size_t path, Mask lanes);

  /// Lets the paths go on whose partners have all arrived. Returns whether there were any.
  bool release_complete_waits();
  /// Gives up a convergence with any of `awaited`, as the hardware may. False if none is waiting.
  bool abandon_convergence(Mask awaited);
  /// Takes some lanes of one group out of a convergence barrier, as BREAK does.
  void leave_convergence(unsigned barrier, Mask leaving);
  /// Ends the wait of the paths with these lanes, and joins those that stand at the same place.
  void release(Mask lanes);
  Mask waiting_at(Wait wait, unsigned barrier) const;

  unsigned first_thread;
  unsigned register_limit;
  Mask live;
  std::vector<Path> paths;
  std::vector<Lanes> registers;
  std::array<Mask, 7> predicates{};
  std::array<std::uint32_t, 63> uniform_registers{};
  std::array<bool, 7> uniform_predicates{};
  /// B0 to B15. Each thread has its own, since a call may save and clear one for some threads only.
  std::array<Lanes, 16> convergence{};
  /// What the last BAR.RED counted, and the predicate that it gave.
  std::uint32_t barrier_count = 0;
  bool barrier_predicate = false;
  Timing timing;
};

struct BlockBarrier {
  enum class Reduction : std::uint8_t { any, all };

  unsigned arrived = 0;
  unsigned expected = 0;  ///< 0 for all threads that have not exited
  unsigned true_votes = 0;
  Reduction reduction = Reduction::any;
};

struct Block {
  /// Lets the threads go on at each barrier that is complete. Returns whether there was any.
  bool release_complete_barriers();

  Extent index{};
  Bytes shared;
  Bytes local;  ///< the stacks of all threads, one after the other
  std::vector<Warp> warps;
  std::array<BlockBarrier, 16> barriers{};
};

}  // namespace ffmafix::emulator
