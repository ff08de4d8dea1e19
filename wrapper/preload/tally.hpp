#pragma once

// What the processes of a run have loaded, in a file that they all map. `ffmafix run` reads it, so
// that no process of the program has to print a thing.

#include <sys/types.h>

#include <atomic>

#include "wrapper/preload/load_report.hpp"

namespace ffmafix::preload {

/// Names the file.
inline constexpr const char* kTallyVariable = "_FFMAFIX_TALLY";

struct RunTally {
  using Count = std::atomic<std::uint64_t>;
  struct Instructions {
    PerRule<Count> found, left;
  };

  Count loads, passed_loads, refused_loads, unrewritten_loads;
  Count kernels, cached_kernels;
  std::array<Instructions, 128> by_architecture;  ///< of the cubins, as 80 for sm_80
  std::array<std::atomic<pid_t>, 32> workers;     ///< the processes that are preparing a load, or 0

  void add(const LoadRecord& record);
  bool has_worker() const;
};

/// Makes an empty tally, and hands it down to the programs that we start. Null if that fails.
RunTally* start_tally();
/// Removes the file of `start_tally`. Those who have mapped it may go on.
void end_tally();

/// The tally that was handed down, or null. It stays mapped.
RunTally* join_tally();

/// Lists this process among the workers, for its scope.
class AtWork {
 public:
  explicit AtWork(RunTally* tally);
  AtWork(const AtWork&) = delete;
  AtWork& operator=(const AtWork&) = delete;
  ~AtWork();

 private:
  std::atomic<pid_t>* slot_ = nullptr;
};

}  // namespace ffmafix::preload
