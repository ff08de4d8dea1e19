#include "wrapper/cli/rewrite_job.hpp"

#include <unistd.h>

#include <condition_variable>
#include <csignal>

#include <fmt/core.h>

#include "rewriter/policy/kernel_patterns.hpp"
#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {
namespace {

/// A percentage on the terminal, erased at the end of the scope.
class ProgressLine {
 public:
  explicit ProgressLine(const std::filesystem::path& file)
      : name_(printable(file.filename().string().substr(0, kLongestName))) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (!shown_.empty()) print_message("\r\033[K");
  }

  Progress of(std::string_view stage) {
    return [this, stage](std::uint64_t done, std::uint64_t total) {
      if (!is_terminal_ || done >= total) return;
      std::string line = fmt::format("\r{}: {}, {}%\033[K", name_, stage, 100 * done / total);
      if (line != shown_) print_message(line);
      shown_ = std::move(line);
    };
  }

 private:
  /// A line that wraps cannot be erased.
  static constexpr std::size_t kLongestName = 56;

  std::string name_, shown_;
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
};

/// A kernel may exist only as PTX, which the selection does not read.
std::vector<std::string> still_unmatched(const std::vector<std::string>& patterns,
                                         const Report& report) {
  if (patterns.empty()) return {};
  std::vector<std::string> symbols;
  for (const ReportedCubin& cubin : report.cubins) {
    for (const KernelReport& kernel : cubin.report.kernels) symbols.push_back(kernel.name);
  }
  return KernelPatterns(patterns).unmatched(symbols);
}

}  // namespace

RewriteJob::RewriteJob(MappedFile file, const std::filesystem::path& spool_folder)
    : file_(std::move(file)), spool_(spool_folder) {
  // An interrupt has to reach the thread that holds it back while it writes.
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    releaser_ = std::jthread([this](const std::stop_token& stop) {
      constexpr std::chrono::milliseconds kPeriod(50);
      std::mutex mutex;
      std::condition_variable_any stopped;
      std::unique_lock lock(mutex);
      while (!stopped.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
        file_.release_pages();
        spool_.release_pages();
      }
    });
  } catch (const std::system_error&) {
    // Then the kernel takes the pages when it needs them.
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Result<std::unique_ptr<RewriteJob>> RewriteJob::run(const std::filesystem::path& input,
                                                    const std::string& name, Policy policy,
                                                    PtxCompiler& compiler,
                                                    const std::filesystem::path& spool_folder) {
  FFMAFIX_TRY(MappedFile file, MappedFile::open(input));
  std::unique_ptr<RewriteJob> job(new RewriteJob(std::move(file), spool_folder));
  job->exact = select_exact_functions(job->file_.bytes(), policy);
  policy.exact_functions = job->exact.functions;
  ProgressLine line(name);
  const RewriteTools tools{compiler, job->spool_, line.of("compiling PTX"), line.of("rewriting")};
  FFMAFIX_TRY(job->result, rewrite_file(job->file_.bytes(), name, policy, tools));
  job->exact.unmatched_patterns =
      still_unmatched(job->exact.unmatched_patterns, job->result.report);
  return job;
}

}  // namespace ffmafix::cli
