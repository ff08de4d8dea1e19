// The shared kernels from each toolkit, built in each way that changes what ptxas emits. Outside a
// full sweep only the newest toolkit runs, on a sample.

#include <atomic>
#include <regex>

#include <fmt/core.h>

#include "rewriter/check/check.hpp"
#include "rewriter/support/toolkits.hpp"
#include "tests/corpus/corpus_fixture.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"
#include "tests/timing/mining.hpp"

namespace ffmafix::test {
namespace {

/// A fault of that one ptxas, which our users' cards do not meet.
bool is_refused_for_blank_tables(const Toolkit& toolkit, const Build& build, const Bytes& stock) {
  if (toolkit.release != "11.8" || build.target != "sm_90") return false;
  const Result<Translation> translation = translate(stock, {});
  return !translation && contains(translation.error().cause, "are blank");
}

void check_matrix_cubin(const std::string& kernel, const Bytes& stock) {
  must(check::check_timing(stock));
  if (count_ffma(stock) == 0) return;
  const emulator::Launch launch = shared_kernel_launch(kernel, 1);
  const std::vector<float> expected = emulated_output(stock, launch);
  for (const Mode mode : kModes) {
    SCOPED_TRACE(name_of(mode));
    const Bytes cubin = rewritten(stock, mode);
    EXPECT_TRUE(count_ffma(cubin) == 0 || mode == Mode::throttled);
    EXPECT_TRUE(rewritten(cubin, mode) == cubin) << "not idempotent";
    if (mode != Mode::exact && mode != Mode::safe) continue;
    EXPECT_EQ(departures_from_evidence(stock, cubin), std::vector<std::string>{});
    const std::vector<float> actual = emulated_output(cubin, launch, emulator::Ffma::defective);
    EXPECT_EQ(mode == Mode::exact ? bit_differences(expected, actual)
                                  : differences_beyond(1e-4, expected, actual),
              "");
  }
}

void check_toolkit(const Toolkit& toolkit, const std::vector<std::string>& flags) {
  std::vector<CompileCase> cases =
      cases_on_every_target(toolkit, shared_kernels(), {.flags = flags});
  // A kernel that manages its own registers needs the optimiser, and no calls.
  std::erase_if(cases, [&](const CompileCase& each) {
    return !flags.empty() && each.build.target == "sm_90a";
  });
  cases = sample_of(std::move(cases), 19, [](const CompileCase& each) {
    return each.source.name == "div_sqrt" && each.build.target != "sm_90a";
  });
  std::atomic<unsigned> found = 0;
  check_compiled(toolkit, cases, [&](const Bytes& stock, auto i) {
    SCOPED_TRACE("CUDA " + toolkit.release);
    found += count_ffma(stock);
    if (!is_refused_for_blank_tables(toolkit, cases[i].build, stock))
      check_matrix_cubin(cases[i].source.name, stock);
  });
  EXPECT_GT(found, 0U);
  fmt::print("CUDA {}: {} cubins with {} FFMA\n", toolkit.release, cases.size(), found.load());
}

void check_each_toolkit(const std::vector<std::string>& flags) {
  for (const std::string& release : matrix_releases()) {
    if (!full_sweep() && release != kTestedToolkits.newest.name()) continue;
    FFMAFIX_NEED(const Toolkit toolkit, toolkit_of_release(release));
    check_toolkit(toolkit, flags);
  }
}

TEST(Matrix, OptimisedCodeKeepsItsResults) { check_each_toolkit({}); }

TEST(Matrix, SoDoDebugBuilds) { check_each_toolkit({"-G"}); }

TEST(Matrix, SoDoesUnoptimisedCode) { check_each_toolkit({"-Xptxas=-O0"}); }

TEST(Matrix, SoDoesLinkedCode) { check_each_toolkit({"-rdc=true"}); }

TEST(Matrix, HasTheRangeThatTheManualNames) {
  const std::regex range(R"(CUDA\s+\d+\.\d+\s+to\s+\d+\.\w+)");
  std::vector<std::filesystem::path> pages = {repository_path("README.md")};
  for (const auto& entry : std::filesystem::directory_iterator(repository_path("docs")))
    pages.push_back(entry.path());
  unsigned mentions = 0;
  for (const auto& page : pages) {
    const std::string text = read_text(page);
    for (std::sregex_iterator found(text.begin(), text.end(), range), end; found != end; ++found) {
      EXPECT_EQ(found->str(), kTestedToolkits.name()) << page;
      ++mentions;
    }
  }
  EXPECT_GT(mentions, 0U);
}

}  // namespace
}  // namespace ffmafix::test
