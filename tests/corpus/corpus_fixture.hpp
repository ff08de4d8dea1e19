#pragma once

#include <functional>

#include <gtest/gtest.h>

#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::test {

/// Runs the checks on all cores. An exception fails its own check only.
inline void check_each(std::size_t count, const std::function<std::string(std::size_t)>& name,
                       const std::function<void(std::size_t)>& check) {
  ASSERT_GT(count, 0U);
  parallel_for(count, [&](std::size_t i) {
    SCOPED_TRACE(name(i));
    EXPECT_NO_THROW(check(i));
  });
}

struct CompileCase {
  Source source;
  Build build;
};

inline std::vector<CompileCase> cases_on_every_target(const Toolkit& toolkit,
                                                      const std::vector<Source>& sources,
                                                      const Build& build) {
  std::vector<CompileCase> cases;
  for (const Source& source : sources) {
    for (const std::string& target : toolkit.targets()) {
      const Build for_target{target, build.flags, build.link};
      if (can_build(toolkit, source, for_target)) cases.push_back({source, for_target});
    }
  }
  return cases;
}

/// One case in `stride` and those that `always_runs` picks, unless the sweep is full. A prime
/// stride meets every target.
inline std::vector<CompileCase> sample_of(std::vector<CompileCase> cases, std::size_t stride,
                                          bool (*always_runs)(const CompileCase&) = nullptr) {
  std::size_t index = 0;
  std::erase_if(cases, [&](const CompileCase& each) {
    return index++ % stride != 0 && !full_sweep() && !(always_runs != nullptr && always_runs(each));
  });
  return cases;
}

/// Calls `check` with each case's stock cubin and its index.
inline void check_compiled(const Toolkit& toolkit, const std::vector<CompileCase>& cases,
                           const std::function<void(const Bytes&, std::size_t)>& check) {
  check_each(
      cases.size(), [&](auto i) { return cases[i].source.name + " " + cases[i].build.target; },
      [&](auto i) { check(must(compile_cubin(toolkit, cases[i].source, cases[i].build)), i); });
}

/// A test that runs once with each toolkit.
class CorpusTest : public testing::TestWithParam<ToolkitChoice> {
 protected:
  using Case = CompileCase;

  void SetUp() override { FFMAFIX_NEED(toolkit_, toolkit_of(GetParam())); }

  std::vector<Case> on_every_target(const std::vector<Source>& sources,
                                    const Build& build = {}) const {
    return cases_on_every_target(toolkit_, sources, build);
  }

  /// -G contracts nothing, so only these kernels keep an FFMA under it.
  std::vector<Case> debug_builds() const {
    const std::vector<Source> sources = {shared_kernel("div_sqrt"), shared_kernel("libm_slow_path"),
                                         shared_kernel("operand_forms")};
    return sample_of(on_every_target(sources, {.flags = {"-G"}}), 5);
  }

  void check_cases(const std::vector<Case>& cases,
                   const std::function<void(const Bytes&, std::size_t)>& check) const {
    check_compiled(toolkit_, cases, check);
  }

  Toolkit toolkit_;
};

}  // namespace ffmafix::test
