#include "rewriter/support/parallel.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>
#include <vector>

namespace ffmafix {
namespace {

TEST(ForEachIndex, VisitsEachIndexOnce) {
  for (const unsigned threads : {0, 1, 7}) {
    std::vector<int> visits(100);
    EXPECT_TRUE(for_each_index(visits.size(), threads, [&](std::size_t i) {
      ++visits[i];
      return Status{};
    }));
    EXPECT_EQ(visits, std::vector<int>(100, 1)) << threads;
  }
}

TEST(ForEachIndex, ReportsTheLowestFailureThoughAHigherOneCameFirst) {
  std::latch higher_has_failed(1);
  const Status status = for_each_index(100, 2, [&](std::size_t i) -> Status {
    if (i == 3) higher_has_failed.wait();
    if (i == 9) higher_has_failed.count_down();
    return i == 3 || i == 9 ? fail(std::to_string(i)) : Status{};
  });
  ASSERT_FALSE(status);
  EXPECT_EQ(status.error().cause, "3");
}

TEST(ForEachIndex, GivesAnExceptionToTheCaller) {
  const auto work = [](std::size_t i) {
    if (i == 50) throw std::length_error("too long");
    return Status{};
  };
  EXPECT_THROW(static_cast<void>(for_each_index(100, 4, work)), std::length_error);
}

}  // namespace
}  // namespace ffmafix
