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

class Matrix : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { FFMAFIX_NEED(toolkit_, toolkit_of_release(GetParam())); }

  void check_build(const std::vector<std::string>& flags) const {
    std::vector<CompileCase> cases =
        cases_on_every_target(toolkit_, shared_kernels(), {.flags = flags});
    // A kernel that manages its own registers needs the optimiser, and no calls.
    std::erase_if(cases, [&](const CompileCase& each) {
      return !flags.empty() && each.build.target == "sm_90a";
    });
    cases = sample_of(std::move(cases), 19, [](const CompileCase& each) {
      return each.source.name == "div_sqrt" && each.build.target != "sm_90a";
    });
    std::atomic<unsigned> found = 0;
    check_compiled(toolkit_, cases, [&](const Bytes& stock, auto i) {
      found += count_ffma(stock);
      if (is_refused_for_blank_tables(cases[i], stock)) return;
      check_cubin_of(cases[i].source.name, stock);
    });
    EXPECT_GT(found, 0U);
    fmt::print("CUDA {}: {} cubins with {} FFMA\n", toolkit_.release, cases.size(), found.load());
  }

 private:
  /// A fault of that one ptxas, which our users' cards do not meet.
  bool is_refused_for_blank_tables(const CompileCase& each, const Bytes& stock) const {
    if (toolkit_.release != "11.8" || each.build.target != "sm_90") return false;
    const Result<Translation> translation = translate(stock, {});
    return !translation && contains(translation.error().cause, "are blank");
  }

  static void check_cubin_of(const std::string& kernel, const Bytes& stock) {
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

  Toolkit toolkit_;
};

TEST_P(Matrix, OptimisedCodeKeepsItsResults) { check_build({}); }

TEST_P(Matrix, SoDoDebugBuilds) { check_build({"-G"}); }

TEST_P(Matrix, SoDoesUnoptimisedCode) { check_build({"-Xptxas=-O0"}); }

TEST_P(Matrix, SoDoesLinkedCode) { check_build({"-rdc=true"}); }

INSTANTIATE_TEST_SUITE_P(, Matrix,
                         testing::ValuesIn(full_sweep()
                                               ? matrix_releases()
                                               : std::vector{kTestedToolkits.newest.name()}),
                         [](const auto& info) {
                           return std::regex_replace(info.param, std::regex("\\."), "_");
                         });

TEST(MatrixRange, IsTheOneThatTheManualNames) {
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
