// Times stock, -fmad=false and each mode on the installed GPU, as ratios within one run.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "tests/benchmarks/gpu/workloads.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/gpu/harness/isolation.hpp"
#include "tests/gpu/harness/machine.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/rewriting/wrapped.hpp"
#include "tests/support/shared_launch.hpp"

namespace ffmafix::test {
namespace {

constexpr std::size_t kFloats = 1 << 23, kFilterMargin = 2048;
constexpr int kRounds = 21;

// The versions of each kernel: these two, then `kModes`.
constexpr std::size_t kStock = 0, kUnfused = 1, kFirstMode = 2;
constexpr std::size_t kVersions = kFirstMode + std::size(kModes);
using Times = std::array<float, kVersions>;

class Stopwatch {
 public:
  explicit Stopwatch(const std::vector<Bytes>& cubins) : versions_(cubins.begin(), cubins.end()) {}

  /// Median milliseconds. The versions take turns, so that a change of clock speed hits all alike.
  Times measure(const Workload& workload) {
    check_results(workload);
    std::array<std::array<float, kRounds>, kVersions> samples{};
    for (int round = 0; round < kRounds; ++round) {
      for (std::size_t v = 0; v < kVersions; ++v) {
        launch(workload, v);  // keeps the GPU busy while the timed launch is enqueued
        samples[v][round] = gpu::milliseconds_of([&] { launch(workload, v); });
      }
    }
    Times medians{};
    for (std::size_t v = 0; v < kVersions; ++v) {
      std::ranges::sort(samples[v]);
      medians[v] = samples[v][kRounds / 2];
    }
    return medians;
  }

 private:
  void launch(const Workload& workload, std::size_t version) const {
    versions_[version].launch(workload.kernel, {workload.blocks, kThreads}, in_.address(),
                              out_.address(), workload.n);
  }

  void check_results(const Workload& workload) {
    constexpr std::size_t kChecked = 1 << 18;
    const auto result_of = [&](std::size_t version) {
      out_.fill(0xff);
      launch(workload, version);
      return out_.read<std::array<float, kChecked>>();
    };
    const auto expected = result_of(kStock);
    for (std::size_t v = kUnfused; v < kVersions; ++v) {
      const std::string wrong = differences_beyond(1e-4, expected, result_of(v));
      if (!wrong.empty()) throw std::runtime_error(fmt::format("version {}: {}", v, wrong));
    }
  }

  std::vector<gpu::Module> versions_;
  gpu::Buffer in_{shared_launch::input(kFloats + kFilterMargin)}, out_{kFloats * sizeof(float)};
};

void print_row(const Workload& workload, const Times& times, const KernelReport& safe) {
  fmt::print("{:<14}{:>9.3f}{:>12.3f}", workload.kernel, times[kStock], times[kUnfused]);
  for (std::size_t v = kFirstMode; v < kVersions; ++v) {
    fmt::print("{:>10.3f}", times[v] / times[kUnfused]);
  }
  fmt::print("  {}+{} FFMA, {}>{} registers\n", safe.ffma_split, safe.ffma_exact,
             safe.registers_before, safe.registers_after);
}

void print_means(const std::vector<Times>& rows) {
  fmt::print("{:<35}", fmt::format("geometric mean of the first {}", rows.size()));
  for (std::size_t v = kFirstMode; v < kVersions; ++v) {
    double sum = 0;
    for (const Times& times : rows) sum += std::log(times[v] / times[kUnfused]);
    fmt::print("{:>10.3f}", std::exp(sum / rows.size()));
  }
  fmt::print("\n");
}

/// False if a kernel failed or gave wrong results.
bool run_benchmark(const Toolkit& toolkit, const std::string& target) {
  const Source source = read_source(repository_path(kWorkloadSource));
  std::vector<Bytes> cubins = {must(compile_cubin(toolkit, source, {target})),
                               must(compile_cubin(toolkit, source, {target, {"-fmad=false"}}))};
  if (!gpu_target()) return true;
  // Only the wrapper knows which FMAs were written, and it needs an installed toolkit.
  const auto build_in = [&](Mode mode) {
    const Build build{target, {fmt::format("--ffmafix-mode={}", name_of(mode))}};
    return must(toolkit.nvcc.empty() ? translate(cubins[kStock], {.mode = mode})
                                     : compile_wrapped(toolkit, source, build));
  };
  for (const Mode mode : kModes) cubins.push_back(build_in(mode).cubin);
  const Translation safe = build_in(Mode::safe);

  std::optional<Stopwatch> stopwatch;
  const auto results = run_isolated(std::size(kWorkloads), std::chrono::seconds(30), [&](auto i) {
    if (!stopwatch) stopwatch.emplace(cubins);
    return to_text(stopwatch->measure(kWorkloads[i]));
  });

  fmt::print("\nCUDA {}, {}: milliseconds, then times that of -fmad=false\n{:<14}{:>9}{:>12}",
             toolkit.release, target, "kernel", "stock", "-fmad=false");
  for (const Mode mode : kModes) fmt::print("{:>10}", name_of(mode));
  fmt::print("  safe: split+exact\n");
  std::vector<Times> plain_rows;
  for (std::size_t i = 0; const Workload& workload : kWorkloads) {
    const Result<std::string>& result = results[i++];
    if (!result) {
      fmt::print("{:<14}FAILED: {}\n", workload.kernel, result.error().cause);
      continue;
    }
    print_row(workload, from_text<Times>(*result), report_of(safe, workload.kernel));
    if (!workload.has_explicit_fmas) plain_rows.push_back(from_text<Times>(*result));
  }
  print_means(plain_rows);
  return std::ranges::all_of(results, [](const auto& result) { return result.has_value(); });
}

}  // namespace
}  // namespace ffmafix::test

int main() try {
  using namespace ffmafix::test;
  const std::string target = must(compile_target());
  bool right = true;
  for (const ToolkitChoice choice : kToolkitChoices) {
    const auto toolkit = toolkit_or_cache(choice);
    if (toolkit && std::ranges::count(toolkit->targets(), target) > 0) {
      right &= run_benchmark(*toolkit, target);
    } else {
      fmt::print("skipped a toolkit: {}\n",
                 toolkit ? "it lacks " + target : describe(toolkit.error()));
    }
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_benchmark: %s\n", error.what());
  return 1;
}
