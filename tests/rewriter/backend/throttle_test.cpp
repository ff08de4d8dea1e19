// The cost rule of mode `throttled`, against the cycle model.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/benchmarks/model/simulation.hpp"
#include "tests/rewriter/backend/sass.hpp"

namespace ffmafix::test {
namespace {

struct ModelledLoop {
  long ffmas;
  double cycles;
};

/// A loop of sensitive FFMAs and of sums, rewritten and run on a CMP 170HX.
ModelledLoop on_a_throttled_card(Mode mode, unsigned ffmas, unsigned sums,
                                 std::string_view reason = "written") {
  std::string text;
  analysis::Sensitivity sensitive;
  for (unsigned i = 0; i < ffmas; ++i) {
    text += fmt::format("[B------:R-:W-:Y:S04] FFMA R{0}, R{0}, R2, R3;", 4 + i % 8);
    sensitive[ir::Origin(i)] = reason;
  }
  for (unsigned i = 0; i < sums; ++i) text += "[B------:R-:W-:Y:S04] FADD R0, R0, R3;";
  ir::Function function = must(lift_sass(text + "[B------:R-:W-:-:S05] @P0 BRA 0x0; EXIT;"));
  rules::Plan plan(function, mode, sensitive);
  for (const RuleRow& row : all_rules()) row.replace(plan);
  must(backend::apply(plan, function));
  const Trip trip = hot_loop(function);
  return {std::ranges::count_if(trip, [](const auto* step) { return isa::is_ffma(step->word); }),
          cycles_per_trip(function.arch, trip, {.warps = 8}, kCmp170hx.throttles)};
}

TEST(Throttled, KeepsAnFfmaOnlyWhereOtherWorkHidesIt) {
  EXPECT_EQ(on_a_throttled_card(Mode::throttled, 1, 0).ffmas, 0);
  EXPECT_EQ(on_a_throttled_card(Mode::throttled, 1, 20).ffmas, 1);
  EXPECT_EQ(on_a_throttled_card(Mode::throttled, 4, 128).ffmas, 4);
}

TEST(Throttled, HidesFfmasBehindTheExactSequencesOfOthers) {
  const ModelledLoop mixed = on_a_throttled_card(Mode::throttled, 16, 0);
  EXPECT_LT(mixed.cycles, 0.75 * on_a_throttled_card(Mode::safe, 16, 0).cycles);
  EXPECT_LT(mixed.cycles, 0.5 * 16 * kCmp170hx.throttles.ffma);
}

TEST(Throttled, IsNeverSlowerThanSafe) {
  for (const unsigned ffmas : {1, 2, 3, 7}) {
    for (const unsigned sums : {0, 8, 13, 30, 100}) {
      EXPECT_LE(on_a_throttled_card(Mode::throttled, ffmas, sums).cycles,
                on_a_throttled_card(Mode::safe, ffmas, sums).cycles)
          << ffmas << " FFMAs and " << sums << " sums";
    }
  }
}

TEST(Throttled, LeavesSlowPathsAndEarlierChoicesAlone) {
  for (const char* reason : {"slow-path", "kept-before"})
    EXPECT_EQ(on_a_throttled_card(Mode::throttled, 4, 0, reason).ffmas, 4) << reason;
}

}  // namespace
}  // namespace ffmafix::test
