#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rewriter/emulator/lanes.hpp"
#include "rewriter/emulator/program.hpp"

namespace ffmafix::emulator {

/// Follows a warp's stall counts and scoreboards. Each thread is judged by the instructions that it
/// took part in, and an unfinished instruction is taken to be as late as its waits allow.
class Timing {
 public:
  /// Notes that `step` issues for the lanes of `path`, of which `active` pass its guard. Describes
  /// the hazard, if the step has one.
  std::optional<std::string> issue(isa::Arch arch, const Step& step, Mask path, Mask active);

  /// Waits until no more than `count` instructions hold the scoreboard, as DEPBAR does.
  void wait_until_at_most(unsigned scoreboard, unsigned count, Mask lanes);

  std::uint64_t cycle() const { return cycle_; }

 private:
  /// An instruction with a fixed latency whose result may not have arrived yet.
  struct Recent {
    const Step* step;
    Mask lanes;
    std::uint64_t cycle;
  };
  /// An instruction with a variable latency. It keeps its place in its queue even for the lanes
  /// that fail its guard.
  struct Pending {
    const Step* step;
    isa::Pipe queue;
    Mask active;
    Mask reading, writing;  ///< the lanes that have not yet waited for this
    std::uint64_t cycle;
  };

  void finish(std::size_t index, unsigned scoreboard, Mask lanes);
  std::optional<std::string> check_stalls(isa::Arch arch, const Step& step, Mask path,
                                          Mask active) const;
  std::optional<std::string> check_scoreboards(const Step& step, Mask active) const;
  void record(const Step& step, Mask path, Mask active);

  std::uint64_t cycle_ = 0;
  std::vector<Recent> recent_;
  std::vector<Pending> pending_;
};

}  // namespace ffmafix::emulator
