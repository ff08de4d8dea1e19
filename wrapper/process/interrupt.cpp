#include "wrapper/process/interrupt.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>
#include <vector>

#include "rewriter/support/file.hpp"

namespace ffmafix::process {
namespace {

constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
constexpr int kPollMilliseconds = 20;
constexpr int kPollsBeforeKill = 100;

/// The ending signals, less those that our parent had us ignore, as nohup does.
sigset_t signals_to_hold() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kEndingSignals) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

/// The living processes of our group, by parent. A daemon has left the group and is spared.
std::multimap<pid_t, pid_t> group_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const pid_t id = std::atoi(entry->path().filename().c_str());
    if (id <= 0) continue;
    const Result<Bytes> status = read_file(entry->path() / "stat");
    if (!status) continue;
    const std::string_view text = as_text(*status);
    std::istringstream fields(std::string(text.substr(text.rfind(')') + 1)));
    char state = 0;
    pid_t parent = 0;
    pid_t group = 0;
    fields >> state >> parent >> group;
    if (fields && state != 'Z' && group == ::getpgrp()) children.emplace(parent, id);
  }
  return children;
}

std::vector<pid_t> descendants() {
  const std::multimap<pid_t, pid_t> children = group_by_parent();
  std::vector<pid_t> family = {::getpid()};
  for (std::size_t next = 0; next < family.size(); ++next) {
    const auto [first, last] = children.equal_range(family[next]);
    for (auto child = first; child != last; ++child) family.push_back(child->second);
  }
  family.erase(family.begin());
  return family;
}

}  // namespace

// The children stay in our process group, so that a terminal's job control reaches them.
InterruptGuard::InterruptGuard()
    : held_(signals_to_hold()),
      arrival_(::signalfd(-1, &held_, SFD_CLOEXEC)),
      farewell_(::eventfd(0, EFD_CLOEXEC)) {
  // An ignored SIGCHLD is inherited, and would lose every child's exit code.
  std::signal(SIGCHLD, SIG_DFL);
  if (!arrival_ || !farewell_) return;
  // Orphans, such as the cc1plus of a gcc that was stopped, remain our descendants.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::pthread_sigmask(SIG_BLOCK, &held_, &previous_mask_);
  watcher_ = std::thread(&InterruptGuard::watch, this);
}

InterruptGuard::~InterruptGuard() {
  if (!watcher_.joinable()) return;
  ::eventfd_write(farewell_.get(), 1);
  watcher_.join();
  ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

bool InterruptGuard::interrupted() const {
  sigset_t pending;
  ::sigpending(&pending);
  return std::ranges::any_of(kEndingSignals, [&](int number) {
    return sigismember(&held_, number) == 1 && sigismember(&pending, number) == 1;
  });
}

void InterruptGuard::await_descendants() const {
  // A process that even SIGKILL cannot end must not keep us for ever.
  for (int polls = 0; polls < 2 * kPollsBeforeKill; ++polls) {
    if (!interrupted() || descendants().empty()) return;
    ::poll(nullptr, 0, kPollMilliseconds);
  }
}

/// Never reads `arrival_`: the signal has to stay pending.
void InterruptGuard::watch() const {
  std::array<pollfd, 2> events = {{{farewell_.get(), POLLIN, 0}, {arrival_.get(), POLLIN, 0}}};
  while (::poll(events.data(), events.size(), -1) <= 0) {
  }
  for (int polls = 0; events[0].revents == 0; ++polls) {
    for (const pid_t id : descendants()) ::kill(id, polls < kPollsBeforeKill ? SIGTERM : SIGKILL);
    ::poll(events.data(), 1, kPollMilliseconds);
  }
}

}  // namespace ffmafix::process
