#include "tests/gpu/harness/isolation.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include <fmt/core.h>

#include "tests/gpu/harness/driver.hpp"

namespace ffmafix::test {
namespace {

using Work = std::function<std::string(std::size_t)>;
using Results = std::vector<Result<std::string>>;

/// Every new child costs a start of the driver, and a hang costs the whole limit.
constexpr int kMostChildren = 6;

struct Header {
  std::size_t size = 0;
  bool succeeded = false;
};

void send(std::FILE* pipe, bool succeeded, std::string_view text) {
  const Header header{.size = text.size(), .succeeded = succeeded};
  std::fwrite(&header, sizeof header, 1, pipe);
  std::fwrite(text.data(), 1, text.size(), pipe);
  std::fflush(pipe);
}

[[noreturn]] void serve(std::FILE* pipe, std::size_t first, std::size_t count,
                        std::chrono::seconds limit, const Work& work) {
  for (std::size_t index = first; index < count; ++index) {
    ::alarm(limit.count());
    try {
      send(pipe, true, work(index));
    } catch (const gpu::Fault& fault) {
      send(pipe, false, fault.what());
      break;
    } catch (const std::exception& error) {
      send(pipe, false, error.what());
    }
  }
  ::_exit(0);
}

void receive(std::FILE* pipe, Results& results) {
  for (Header header; std::fread(&header, sizeof header, 1, pipe) == 1;) {
    std::string text(header.size, '\0');
    if (std::fread(text.data(), 1, text.size(), pipe) != text.size()) return;
    results.push_back(header.succeeded ? Result<std::string>(text) : fail(text));
  }
}

void run_child(Results& results, std::size_t count, std::chrono::seconds limit, const Work& work) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const pid_t child = ::pipe(ends.data()) == 0 ? ::fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) serve(::fdopen(ends[1], "w"), results.size(), count, limit, work);

  ::close(ends[1]);
  std::FILE* const pipe = ::fdopen(ends[0], "r");
  receive(pipe, results);
  std::fclose(pipe);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (!WIFSIGNALED(status) || results.size() == count) return;
  const int signal = WTERMSIG(status);
  results.emplace_back(fail(signal == SIGALRM ? fmt::format("hung for {} s", limit.count())
                                              : fmt::format("crashed: {}", ::strsignal(signal))));
}

}  // namespace

Results run_isolated(std::size_t count, std::chrono::seconds limit, const Work& work) {
  Results results;
  for (int child = 0; child < kMostChildren && results.size() < count; ++child) {
    run_child(results, count, limit, work);
  }
  results.resize(count, fail("not run after too many faults"));
  return results;
}

}  // namespace ffmafix::test
