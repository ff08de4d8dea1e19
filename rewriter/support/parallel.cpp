#include "rewriter/support/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace ffmafix {
namespace {

class IndexQueue {
 public:
  IndexQueue(std::size_t count, const std::function<Status(std::size_t)>& work)
      : end_(count), work_(work) {}

  void drain() {
    while (const std::optional<std::size_t> index = take()) {
      try {
        if (Status status = work_(*index); !status) stop_at(*index, std::move(status), nullptr);
      } catch (...) {
        stop_at(*index, {}, std::current_exception());
      }
    }
  }

  /// An exception reaches the caller, as it would without threads.
  Status result() const {
    if (exception_) std::rethrow_exception(exception_);
    return status_;
  }

 private:
  std::optional<std::size_t> take() {
    const std::lock_guard lock(mutex_);
    return next_ < end_ ? std::optional(next_++) : std::nullopt;
  }

  void stop_at(std::size_t index, Status status, std::exception_ptr exception) {
    const std::lock_guard lock(mutex_);
    if (index >= end_) return;
    end_ = index;
    status_ = std::move(status);
    exception_ = std::move(exception);
  }

  std::mutex mutex_;
  std::size_t next_ = 0, end_;
  const std::function<Status(std::size_t)>& work_;
  Status status_;
  std::exception_ptr exception_;
};

/// Under `ffmafix run` the process is another program's, whose signals are for its own threads.
std::vector<std::jthread> start_helpers(std::size_t count, IndexQueue& queue) {
  std::vector<std::jthread> helpers;
  sigset_t all, before;
  ::sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, fault);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    while (helpers.size() < count) helpers.emplace_back([&queue] { queue.drain(); });
  } catch (const std::exception&) {
    // The threads that could be started do all the work.
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return helpers;
}

}  // namespace

unsigned usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

Status for_each_index(std::size_t count, unsigned threads,
                      const std::function<Status(std::size_t)>& work) {
  IndexQueue queue(count, work);
  const std::size_t workers = std::min<std::size_t>(count, threads);
  std::vector<std::jthread> helpers;
  if (workers > 1) helpers = start_helpers(workers - 1, queue);
  queue.drain();
  helpers.clear();
  return queue.result();
}

}  // namespace ffmafix
