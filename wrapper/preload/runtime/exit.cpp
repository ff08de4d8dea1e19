// Every way out of a process that the C library offers passes through `final_exit_status`.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "wrapper/preload/exit_status.hpp"
#include "wrapper/preload/symbols.hpp"

using namespace ffmafix::preload;

namespace {

/// Looked up at the start, since a signal handler or the child of vfork may call _exit.
void (*next_exit)(int) = nullptr;

[[noreturn]] void leave(int status) {
  status = final_exit_status(status);
  if (next_exit != nullptr) next_exit(status);
  while (true) ::syscall(SYS_exit_group, status);
}

/// It was registered before `main`, so it runs after the program's handlers and destructors. glibc
/// lets a handler call `exit` again: the rest still happens, and streams are flushed.
void on_normal_exit(int status, void* /*unused*/) {
  if (const int ours = final_exit_status(status); ours != status) std::exit(ours);
}

[[gnu::constructor]] void watch_exits() {
  next_exit = reinterpret_cast<void (*)(int)>(function_behind_us("_exit"));
  ::on_exit(on_normal_exit, nullptr);
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void _exit(int status) { leave(status); }

[[gnu::visibility("default")]] void _Exit(int status) noexcept { leave(status); }

[[gnu::visibility("default")]] void quick_exit(int status) noexcept {
  reinterpret_cast<void (*)(int)>(function_behind_us("quick_exit"))(final_exit_status(status));
  __builtin_unreachable();
}

}  // extern "C"
