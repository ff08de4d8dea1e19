#pragma once

#include <gtest/gtest.h>

#include "rewriter/support/error.hpp"
#include "tests/support/toolkit.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::test {

inline bool running_in_ci() { return process::variable("CI") == "true"; }

}  // namespace ffmafix::test

/// Ends a test that lacks a tool: with a skip, or in CI, which installs every tool, with a failure.
#define FFMAFIX_SKIP(error)                                                     \
  do {                                                                          \
    if (::ffmafix::test::running_in_ci()) FAIL() << ::ffmafix::describe(error); \
    GTEST_SKIP() << ::ffmafix::describe(error);                                 \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define FFMAFIX_NEED_NAMED(result, target, ...) \
  auto result = (__VA_ARGS__);                  \
  if (!result) FFMAFIX_SKIP(result.error());    \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)

/// Takes what a test needs, or skips: `FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());`
#define FFMAFIX_NEED(target, ...) \
  FFMAFIX_NEED_NAMED(FFMAFIX_JOIN(ffmafix_needed_, __LINE__), target, __VA_ARGS__)

/// Runs a suite whose parameter is a ToolkitChoice with each of them.
#define FFMAFIX_WITH_BOTH_TOOLKITS(suite)                                                \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::ffmafix::test::kToolkitChoices), \
                           testing::PrintToStringParamName())
