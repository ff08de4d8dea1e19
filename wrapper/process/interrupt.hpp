#pragma once

#include <csignal>
#include <thread>

#include "wrapper/process/descriptor.hpp"

namespace ffmafix::process {

/// Holds back the signals that end a program, so that it can clean up first. When one arrives, the
/// guard stops every descendant; when the guard goes, the signal takes its course. Create it before
/// any thread, and before the objects whose destructors must run.
class InterruptGuard {
 public:
  InterruptGuard();
  ~InterruptGuard();

  bool interrupted() const;
  /// After an interrupt, returns once no descendant is left to write a file.
  void await_descendants() const;

 private:
  void watch() const;

  sigset_t held_;
  sigset_t previous_mask_{};
  Descriptor arrival_;
  Descriptor farewell_;
  std::thread watcher_;
};

}  // namespace ffmafix::process
