#pragma once

#include <chrono>

#include "wrapper/cli/subcommand.hpp"
#include "wrapper/cli/supervise.hpp"
#include "wrapper/preload/tally.hpp"

namespace ffmafix::cli {

/// Tells a person what a run does: its cards and rules, the progress of long loads, and a summary.
/// It prints whole lines only, since the program writes to the same terminal.
class Narrator : public Observer {
 public:
  /// Prints the first line.
  Narrator(const Invocation& invocation, const preload::RunTally& tally);

  void after(std::chrono::milliseconds interval) override;
  void at_end() override;

 private:
  Policy policy_;
  /// What the named cards need, whatever --rules says.
  Policy needs_;
  const preload::RunTally& tally_;
  std::chrono::milliseconds worked_{0};
  std::chrono::milliseconds next_progress_ = std::chrono::seconds(2);
};

}  // namespace ffmafix::cli
