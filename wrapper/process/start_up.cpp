#include "wrapper/process/start_up.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace ffmafix::process {

void make_writes_safe() {
  // Unlike SIG_IGN, a handler does not outlive exec.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
  // Each takes the lowest free number. With O_PATH, reads and writes fail as on a closed stream.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_PATH | O_CLOEXEC);
  }
}

}  // namespace ffmafix::process
