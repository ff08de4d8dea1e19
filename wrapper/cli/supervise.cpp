#include "wrapper/cli/supervise.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "rewriter/container/elf_file.hpp"
#include "rewriter/container/mapped_file.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

/// The terminal signals the whole process group, but tells only a session's leader of a hang-up.
bool is_for_us_alone(const siginfo_t& signal, pid_t child) {
  if (signal.si_code <= SI_USER) return signal.si_pid != child;
  return signal.si_signo == SIGHUP && ::getsid(0) == ::getpid();
}

/// Does to us what the signal has done to the child.
void imitate(int signal) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  sigset_t one;
  ::sigemptyset(&one);
  ::sigaddset(&one, signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::sigprocmask(SIG_UNBLOCK, &one, nullptr);
  ::sigprocmask(SIG_BLOCK, &one, nullptr);
}

/// Our copy of a pipe or a lock would keep it open after the child has closed its own.
void close_all_but_standard_error() {
  std::vector<int> descriptors;
  std::error_code error;
  for (std::filesystem::directory_iterator it("/proc/self/fd", error); !error && it != end(it);
       it.increment(error)) {
    descriptors.push_back(std::stoi(it->path().filename()));
  }
  for (const int descriptor : descriptors) {
    if (descriptor != STDERR_FILENO) ::close(descriptor);
  }
}

int relay_until_exit(pid_t child, const sigset_t& signals, Observer* observer) {
  constexpr std::chrono::milliseconds kInterval(200);
  const timespec interval{.tv_nsec = std::chrono::nanoseconds(kInterval).count()};
  while (true) {
    siginfo_t signal{};
    if (::sigtimedwait(&signals, &signal, observer != nullptr ? &interval : nullptr) < 0) {
      if (observer != nullptr && errno == EAGAIN) observer->after(kInterval);
      continue;
    }
    if (is_for_us_alone(signal, child)) ::kill(child, signal.si_signo);
    int status = 0;
    if (signal.si_signo != SIGCHLD || ::waitpid(child, &status, WNOHANG | WUNTRACED) != child) {
      continue;
    }
    if (observer != nullptr && !WIFSTOPPED(status)) observer->at_end();
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    if (WIFSIGNALED(status)) {
      imitate(WTERMSIG(status));
      return 128 + WTERMSIG(status);  // process 1 survives its own signals
    }
    // Whoever sends SIGSTOP to the child alone will also continue only the child.
    if (WSTOPSIG(status) != SIGSTOP) imitate(WSTOPSIG(status));
  }
}

}  // namespace

bool exits_unseen(const std::filesystem::path& program) {
  const Result<container::MappedFile> file = container::MappedFile::open(program);
  if (!file) return false;
  const Result<container::ElfFile> elf = container::read_elf(file->bytes());
  return elf &&
         (std::ranges::count(elf->segments, Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type) == 0 ||
          std::ranges::count(elf->sections, ".go.buildinfo", &container::ElfSection::name) != 0);
}

Result<int> supervise(const std::vector<std::string>& words, Observer* observer) {
  sigset_t all, before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  // An ignored SIGCHLD would lose the child's status.
  const auto inherited = std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = ::getpid(), child = ::fork();
  if (child < 0) return fail("cannot start a process: " + std::generic_category().message(errno));
  if (child > 0) {
    close_all_but_standard_error();
    return relay_until_exit(child, all, observer);
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) std::raise(SIGKILL);
  std::signal(SIGCHLD, inherited);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return Failure(process::replace_with(words));
}

}  // namespace ffmafix::cli
