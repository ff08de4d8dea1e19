#include "wrapper/preload/tally.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "rewriter/policy/cards.hpp"
#include "wrapper/preload/locked_file.hpp"
#include "wrapper/process/descriptor.hpp"

namespace ffmafix::preload {
namespace {

static_assert(RunTally::Count::is_always_lock_free, "processes share these");

constexpr std::string_view kTallyPrefix = "/tmp/ffmafix-tally-";

}  // namespace

void RunTally::add(const LoadRecord& record) {
  ++loads;
  if (record.outcome == "passed") ++passed_loads;
  if (record.outcome == "refused") ++refused_loads;
  if (record.outcome == "unrewritten") ++unrewritten_loads;
  for (const LoadedCubin& cubin : record.cubins) {
    const Result<unsigned> sm = parse_architecture(cubin.summary.architecture.data());
    if (!sm || *sm >= by_architecture.size()) continue;
    kernels += cubin.summary.kernels;
    if (cubin.cached) cached_kernels += cubin.summary.kernels;
    for (const RuleRow& row : all_rules()) {
      by_architecture[*sm].found[row.rule] += cubin.summary.found[row.rule];
      by_architecture[*sm].left[row.rule] += cubin.summary.left[row.rule];
    }
  }
}

bool RunTally::has_worker() const {
  // One that was killed has not left its slot.
  return std::ranges::any_of(workers,
                             [](pid_t worker) { return worker > 0 && ::kill(worker, 0) == 0; });
}

RunTally* start_tally() {
  if (!may_write(sizeof(RunTally))) return nullptr;
  std::string path = std::string(kTallyPrefix) + "XXXXXX";
  const process::Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) return nullptr;
  ::setenv(kTallyVariable, path.c_str(), 1);
  // On a full disk, a write to a hole would kill the program.
  RunTally* tally =
      ::posix_fallocate(file.get(), 0, sizeof(RunTally)) == 0 ? join_tally() : nullptr;
  if (tally == nullptr) end_tally();
  return tally;
}

void end_tally() {
  if (const char* path = std::getenv(kTallyVariable)) ::unlink(path);
  ::unsetenv(kTallyVariable);
}

RunTally* join_tally() {
  const char* path = ::secure_getenv(kTallyVariable);
  if (path == nullptr || !std::string_view(path).starts_with(kTallyPrefix)) return nullptr;
  const process::Descriptor file(::open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  struct stat status {};
  // After the run, another user could make a file of that name.
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      status.st_size != sizeof(RunTally)) {
    return nullptr;
  }
  void* memory =
      ::mmap(nullptr, sizeof(RunTally), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return memory == MAP_FAILED ? nullptr : static_cast<RunTally*>(memory);
}

AtWork::AtWork(RunTally* tally) {
  if (tally == nullptr) return;
  for (std::atomic<pid_t>& slot : tally->workers) {
    if (pid_t vacant = 0; slot.compare_exchange_strong(vacant, ::getpid())) {
      slot_ = &slot;
      return;
    }
  }
}

AtWork::~AtWork() {
  if (slot_ != nullptr) *slot_ = 0;
}

}  // namespace ffmafix::preload
