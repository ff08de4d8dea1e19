#pragma once

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include "tests/gpu/harness/isolation.hpp"
#include "tests/gpu/harness/machine.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

/// Stands between a test's compiling and its running: see `compile_target`.
#define FFMAFIX_SKIP_WITHOUT_GPU() \
  if (const auto gpu = ::ffmafix::test::gpu_target(); !gpu) GTEST_SKIP() << describe(gpu.error())

/// Runs a suite with both toolkits and the newest.
#define FFMAFIX_WITH_THREE_TOOLKITS(suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(                                                                       \
      , suite, testing::Values(ToolkitChoice::user, ToolkitChoice::older, ToolkitChoice::newest), \
      testing::PrintToStringParamName())

namespace ffmafix::test {

/// Long sweeps take one input in this many: FFMAFIX_TEST_STRIDE, else all in a full sweep.
inline unsigned sweep_stride() {
  const std::string chosen = process::variable("FFMAFIX_TEST_STRIDE");
  if (!chosen.empty()) return std::stoul(chosen);
  return full_sweep() ? 1 : 31;
}

/// A test that runs once with each toolkit's code for the installed GPU.
class GpuTest : public testing::TestWithParam<ToolkitChoice> {
 protected:
  void SetUp() override {
    const Result<std::string> target = compile_target();
    if (!target) GTEST_SKIP() << describe(target.error());
    target_ = *target;
    FFMAFIX_NEED(toolkit_, toolkit_or_cache(GetParam()));
    if (std::ranges::count(toolkit_.targets(), target_) == 0) {
      GTEST_SKIP() << "CUDA " << toolkit_.release << " cannot compile for " << target_;
    }
  }

  bool can_run(const Source& source) const {
    return source.supports(target_) || source.supports(target_ + "a");
  }

  Bytes compile(const Source& source, const std::vector<std::string>& flags = {}) const {
    const std::string target = source.supports(target_) ? target_ : target_ + "a";
    return must(compile_cubin(toolkit_, source, {.target = target, .flags = flags}));
  }

  /// Runs checks that each return their complaint, or nothing. Returns how many passed.
  static std::size_t expect_no_complaints(const std::vector<std::string>& names,
                                          std::chrono::seconds limit,
                                          const std::function<std::string(std::size_t)>& check) {
    constexpr std::size_t kMostShown = 24;
    const auto results = run_isolated(names.size(), limit, check);
    std::size_t failed = 0;
    std::string shown;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string& complaint = results[i] ? *results[i] : results[i].error().cause;
      if (!complaint.empty() && ++failed <= kMostShown) shown += names[i] + ": " + complaint + '\n';
    }
    if (failed > 0) ADD_FAILURE() << failed << " of " << names.size() << " failed:\n" << shown;
    return names.size() - failed;
  }

  Toolkit toolkit_;
  std::string target_;
};

}  // namespace ffmafix::test
