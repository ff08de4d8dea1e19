// What each mode promises for the math library, against stock and an FP64 reference.

#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/math_sweep.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

constexpr std::chrono::seconds kMathLimit(300);
constexpr float kAllowedUlps = 2;

std::string describe(const MathFunction& function, std::array<float, 2> at) {
  if (function.draw == Draw::every_float) return fmt::format("{:.9g}", at[0]);
  return fmt::format("({:.9g}, {:.9g})", at[0], at[1]);
}

/// How a version breaks its mode's promise; empty if it keeps it.
std::string broken_promise(const MathFunction& function, Mode mode, const Accuracy& stock,
                           const Accuracy& version) {
  if (mode == Mode::split) return {};
  const Promise promise = mode == Mode::exact ? Promise::same_bits : function.promise;
  if (promise == Promise::same_bits && version.differing > 0) {
    return fmt::format("{} results differ, as at {}", version.differing,
                       describe(function, version.differs_at));
  }
  if (promise == Promise::close && version.worst_ulps - stock.worst_ulps > kAllowedUlps) {
    return fmt::format("{:.6g} ulp at {}; stock has {:.6g}", version.worst_ulps,
                       describe(function, version.worst_at), stock.worst_ulps);
  }
  return {};
}

/// The first broken promise of each placement.
std::string broken_promises(const MathFunction& function, const SweepResult& result) {
  std::string text;
  for (std::size_t p = 0; p < result.size(); ++p) {
    for (std::size_t v = 1; v < kVersions; ++v) {
      const std::string why = broken_promise(function, kModes[v - 1], result[p][0], result[p][v]);
      if (why.empty()) continue;
      text += fmt::format("{} {} in {}: {}\n", function.name, kPlacements[p],
                          name_of(kModes[v - 1]), why);
      break;
    }
  }
  return text;
}

/// The worst error alone or inlined; `=` for stock's bits, `*` for others that have no reference.
std::string cell(const MathFunction& function, const SweepResult& result, std::size_t version) {
  const Accuracy &alone = result[0][version], &inlined = result[1][version];
  if (version > 0 && alone.differing + inlined.differing == 0) return "=";
  if (function.reference.empty()) return version == 0 ? "" : "*";
  return fmt::format("{:.3g}", std::max(alone.worst_ulps, inlined.worst_ulps));
}

void print_row(const MathFunction& function, const KernelReport& safe, const SweepResult& result) {
  fmt::print("{:<20}{:>6}{:>6}", function.name, safe.ffma_split, safe.ffma_exact);
  for (std::size_t v = 0; v < kVersions; ++v) fmt::print("{:>10}", cell(function, result, v));
  fmt::print("\n");
}

class MathLibrary : public GpuTest {
 protected:
  void sweep(const std::vector<std::string>& flags) const {
    std::vector<MathFunction> functions = math_functions();
    const Bytes judges = compile(math_judges(functions));
    std::array<Bytes, kVersions> versions = {compile(math_subjects(functions), flags)};
    FFMAFIX_SKIP_WITHOUT_GPU();
    parallel_for(kVersions - 1,
                 [&](auto m) { versions[m + 1] = rewritten(versions[0], kModes[m]); });
    const Translation safe = must(translate(versions[0], {.mode = Mode::safe}));
    const auto alone = [&](const MathFunction& f) { return report_of(safe, "alone_" + f.name); };
    // Under -G the FFMAs lie in functions of their own.
    const bool is_inlined = std::ranges::count(flags, "-G") == 0;
    const std::size_t without_ffma = std::erase_if(
        functions, [&](const auto& f) { return is_inlined && alone(f).found[Rule::ffma] == 0; });

    std::optional<MathSweep> sweep;
    const auto results = run_isolated(functions.size(), kMathLimit, [&](std::size_t i) {
      if (!sweep)
        sweep.emplace(judges, versions, flags == std::vector<std::string>{"--use_fast_math"});
      return to_text(sweep->measure(functions[i], sweep_stride()));
    });

    fmt::print("CUDA {}, one in {} of 2^32 inputs; {} more functions hold no FFMA\n",
               toolkit_.release, sweep_stride(), without_ffma);
    fmt::print("{:<20}{:>12}{:>10}", "worst ulp", "split exact", "stock");
    for (const Mode mode : kModes) fmt::print("{:>10}", name_of(mode));
    fmt::print("\n");
    std::string failures;
    for (std::size_t i = 0; i < functions.size(); ++i) {
      if (!results[i]) {
        failures += fmt::format("{}: {}\n", functions[i].name, results[i].error().cause);
        continue;
      }
      const auto result = from_text<SweepResult>(*results[i]);
      print_row(functions[i], alone(functions[i]), result);
      failures += broken_promises(functions[i], result);
    }
    EXPECT_GT(functions.size(), 50U);
    if (!failures.empty()) ADD_FAILURE() << failures;
  }
};

TEST_P(MathLibrary, KeepsEachModesPromise) { sweep({}); }

TEST_P(MathLibrary, KeepsEachModesPromiseWithFastMath) { sweep({"--use_fast_math"}); }

TEST_P(MathLibrary, KeepsEachModesPromiseInDebugBuilds) { sweep({"-G"}); }

TEST_P(MathLibrary, KeepsEachModesPromiseUnoptimised) { sweep({"-Xptxas=-O0"}); }

TEST_P(MathLibrary, KeepsEachModesPromiseHalfOptimised) { sweep({"-Xptxas=-O1"}); }

FFMAFIX_WITH_THREE_TOOLKITS(MathLibrary);

}  // namespace
}  // namespace ffmafix::test
