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

/// A test that runs once with each toolkit.
class CorpusTest : public testing::TestWithParam<ToolkitChoice> {
 protected:
  struct Case {
    Source source;
    Build build;
  };

  void SetUp() override { FFMAFIX_NEED(toolkit_, toolkit_of(GetParam())); }

  std::vector<Case> on_every_target(const std::vector<Source>& sources,
                                    const Build& build = {}) const {
    std::vector<Case> cases;
    for (const Source& source : sources) {
      for (const std::string& target : toolkit_.targets()) {
        if (source.supports(target)) cases.push_back({source, {target, build.flags, build.link}});
      }
    }
    return cases;
  }

  /// One case in `stride`, unless the sweep is full. A prime stride meets every target.
  static std::vector<Case> sample_of(std::vector<Case> cases, std::size_t stride) {
    std::size_t index = 0;
    if (!full_sweep()) std::erase_if(cases, [&](const Case&) { return index++ % stride != 0; });
    return cases;
  }

  /// -G contracts nothing, so only these kernels keep an FFMA under it.
  std::vector<Case> debug_builds() const {
    const std::vector<Source> sources = {shared_kernel("div_sqrt"), shared_kernel("libm_slow_path"),
                                         shared_kernel("operand_forms")};
    return sample_of(on_every_target(sources, {.flags = {"-G"}}), 5);
  }

  /// Calls `check` with each case's stock cubin and its index.
  void check_cases(const std::vector<Case>& cases,
                   const std::function<void(const Bytes&, std::size_t)>& check) const {
    check_each(
        cases.size(), [&](auto i) { return cases[i].source.name + " " + cases[i].build.target; },
        [&](auto i) { check(must(compile_cubin(toolkit_, cases[i].source, cases[i].build)), i); });
  }

  Toolkit toolkit_;
};

}  // namespace ffmafix::test
