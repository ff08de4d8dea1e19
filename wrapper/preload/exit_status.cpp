#include "wrapper/preload/exit_status.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <span>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"
#include "wrapper/preload/messages.hpp"
#include "wrapper/preload/symbols.hpp"

namespace ffmafix::preload {
namespace {

/// Markers with colons between them. Each ends with a dash and the id of its run's first process.
constexpr const char* kRunsVariable = "FFMAFIX_RUNS";
constexpr int kStatusAfterRefusal = 1;

struct Run {
  std::string marker;
  pid_t first_process;
};

std::atomic<const std::vector<Run>*> joined_runs = nullptr;
/// A process id, since a child that is forked later has had no refusal.
std::atomic<pid_t> refused_process = 0;

std::string_view trusted_variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::string new_marker() {
  std::string folder = "/tmp";
  // The program's own TMPDIR comes last: it may be gone when the program exits.
  const std::string_view candidates[] = {"/tmp", "/dev/shm", trusted_variable("TMPDIR")};
  for (const std::string_view candidate : candidates) {
    if (candidate.starts_with('/') && candidate.find(':') == std::string_view::npos &&
        ::access(std::string(candidate).c_str(), W_OK | X_OK) == 0) {
      folder = candidate;
      break;
    }
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return fmt::format("{}/ffmafix-refused-{:x}-{}", folder, now, ::getpid());
}

/// Returns the variable's new value.
std::string add_run() {
  std::string markers(trusted_variable(kRunsVariable));
  markers += (markers.empty() ? "" : ":") + new_marker();
  set_variable(kRunsVariable, markers.c_str());
  return markers;
}

void read_runs() {
  std::string markers(trusted_variable(kRunsVariable));
  if (markers.empty()) markers = add_run();
  auto* runs = new std::vector<Run>;
  for (const std::string& marker : split(markers, ':')) {
    runs->push_back({marker, std::atoi(marker.c_str() + (marker.rfind('-') + 1))});
  }
  joined_runs = runs;
}

std::span<const Run> known_runs() {
  const std::vector<Run>* runs = joined_runs;
  return runs == nullptr ? std::span<const Run>() : *runs;
}

}  // namespace

void begin_run() { add_run(); }

void join_runs() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, read_runs);
}

void note_refusal() noexcept {
  refused_process = ::getpid();
  for (const Run& run : known_runs()) {
    // A folder needs no free descriptor.
    if (::mkdir(run.marker.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      say_plainly("warning: the run's exit status may hide the refusal: cannot create ",
                  run.marker);
    }
  }
}

int final_exit_status(int status) noexcept {
  const pid_t self = ::getpid();
  bool marked = false;
  for (const Run& run : known_runs()) {
    if (run.first_process != self || ::access(run.marker.c_str(), F_OK) != 0) continue;
    marked = true;
    ::rmdir(run.marker.c_str());
  }
  const bool known = refused_process == self;
  if (!marked && !known) return status;
  // The marker is gone, and an exit handler may yet call _exit.
  refused_process = self;
  if ((status & 0xff) != 0) return status;
  // The message of a child may have gone anywhere.
  if (!known) {
    say_plainly("error: a process of this run had a load refused, so the exit status is 1\n",
                "  to fix: read its message, or list the loads with `ffmafix run --report FILE`");
  }
  return kStatusAfterRefusal;
}

}  // namespace ffmafix::preload
