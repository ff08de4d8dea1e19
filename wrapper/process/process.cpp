#include "wrapper/process/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>

// The first interface is header-only and the one that every release has; 1.86 moved it to v1/.
#define BOOST_PROCESS_USE_STD_FS
#if __has_include(<boost/process/v1/child.hpp>)
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/extend.hpp>
namespace bp = boost::process::v1;
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
namespace bp = boost::process;
#endif

#include "rewriter/support/text.hpp"
#include "wrapper/process/descriptor.hpp"

namespace ffmafix::process {
namespace fs = std::filesystem;
namespace {

Failure cannot_run(std::string_view program, std::error_code reason) {
  return fail(fmt::format("cannot run {}: {}", program, reason.message()));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

/// The null-terminated array that exec takes. It points into `texts`.
std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> assignments_for(const Environment& changes) {
  std::vector<std::string> assignments;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string assignment = *entry;
    if (!changes.contains(assignment.substr(0, assignment.find('=')))) {
      assignments.push_back(assignment);
    }
  }
  for (const auto& [name, value] : changes) {
    if (value) assignments.push_back(name + '=' + *value);
  }
  return assignments;
}

Result<fs::path> locate(const Command& command) {
  const std::string& program = command.words.at(0);
  if (program.find('/') != std::string::npos) return program;
  const auto changed = command.environment.find("PATH");
  const std::vector<fs::path> found =
      find_programs(program, changed == command.environment.end() ? variable("PATH")
                                                                  : changed->second.value_or(""));
  if (found.empty()) return fail(fmt::format("cannot run {}: it is not on PATH", program));
  return found.front();
}

/// Hands Boost the words and the environment as they are. Its own properties would need
/// Boost.Filesystem at run time, and cannot make a redirection optional.
struct Launch : bp::extend::handler {
  const char* program = nullptr;
  char** words = nullptr;
  char** assignments = nullptr;
  const char* directory = nullptr;
  std::array<int, 3> streams{};  ///< for stdin, stdout and stderr; -1 keeps ours

  template <class Executor>
  void on_setup(Executor& executor) const {
    executor.exe = program;
    executor.cmd_line = words;
    executor.env = assignments;
  }

  template <class Executor>
  void on_exec_setup(Executor& executor) const {
    // An InterruptGuard blocks signals, and the mask would outlive exec.
    sigset_t none;
    sigemptyset(&none);
    bool ready = ::sigprocmask(SIG_SETMASK, &none, nullptr) == 0;
    for (int number = 0; const int stream : streams) {
      ready = ready && (stream < 0 || ::dup2(stream, number) >= 0);
      ++number;
    }
    if (!ready || (*directory != '\0' && ::chdir(directory) != 0)) {
      executor.set_error(last_error(), "setting up the child");
      ::_exit(EXIT_FAILURE);
    }
  }
};

Result<int> run_with_streams(const Command& command, std::array<int, 3> streams) {
  FFMAFIX_TRY(const fs::path program, locate(command));
  const std::vector<std::string> assignments = assignments_for(command.environment);
  std::vector<char*> word_pointers = pointers_to(command.words);
  std::vector<char*> assignment_pointers = pointers_to(assignments);
  Launch launch;
  launch.program = program.c_str();
  launch.words = word_pointers.data();
  launch.assignments = assignment_pointers.data();
  launch.directory = command.directory.c_str();
  launch.streams = streams;

  std::error_code error;
  bp::child child(launch, error);
  if (!error) child.wait(error);
  if (error) return cannot_run(program.string(), error);
  const int status = child.native_exit_code();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string contents_of(const Descriptor& file) {
  std::string text(std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace

Result<Finished> run(const Command& command, Output output) {
  const bool redirected = !command.input.empty();
  const Descriptor input(redirected ? ::open(command.input.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (redirected && !input) {
    return fail(fmt::format("cannot read {}: {}", command.input.string(), last_error().message()));
  }
  // Files in memory never fill up as pipes do, so nobody has to read while the child runs.
  const bool captured = output == Output::capture;
  const Descriptor out(captured ? ::memfd_create("stdout", MFD_CLOEXEC) : -1);
  const Descriptor err(captured ? ::memfd_create("stderr", MFD_CLOEXEC) : -1);
  if (captured && !(out && err)) return cannot_run(command.words.at(0), last_error());

  FFMAFIX_TRY(const int code, run_with_streams(command, {input.get(), out.get(), err.get()}));
  return captured ? Finished{code, contents_of(out), contents_of(err)} : Finished{code};
}

Error replace_with(const std::vector<std::string>& words) {
  ::execvp(words.at(0).c_str(), pointers_to(words).data());
  return cannot_run(words.at(0), last_error()).value();
}

Command shell(std::string text) { return {.words = {"/bin/sh", "-c", std::move(text)}}; }

std::string quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::vector<fs::path> find_programs(std::string_view name, std::string_view search_path) {
  std::vector<fs::path> found;
  if (search_path.empty()) return found;
  for (const std::string& folder : split(search_path, ':')) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    std::error_code unreadable;
    if (fs::is_regular_file(candidate, unreadable) && ::access(candidate.c_str(), X_OK) == 0) {
      found.push_back(candidate);
    }
  }
  return found;
}

Result<fs::path> own_executable() {
  std::error_code error;
  fs::path path = fs::canonical("/proc/self/exe", error);
  if (error) return fail("cannot find our own program: " + error.message(), "mount /proc");
  return path;
}

}  // namespace ffmafix::process
