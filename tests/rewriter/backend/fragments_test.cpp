// What the back end offers to rules, on fragments that are written by hand.

#include <gmock/gmock.h>

#include "rewriter/isa/instruction.hpp"
#include "tests/rewriter/backend/sass.hpp"

namespace ffmafix::test {
namespace {

using isa::Reg;
using rules::Fragment;
using rules::Value;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

ir::Function with_replacement(std::string_view text, unsigned site,
                              const std::function<void(Fragment&)>& write,
                              std::vector<ir::Origin> deleted = {}) {
  ir::Function function = must(lift_sass(text));
  rules::Plan plan(function, Mode::safe);
  Fragment fragment(function.arch);
  write(fragment);
  plan.add({ir::Origin(site), std::move(fragment), rules::Fidelity::same_bits, std::move(deleted)});
  must(backend::apply(plan, function));
  return function;
}

std::size_t count_with(const Lines& lines, std::string_view part) {
  return std::ranges::count_if(
      lines, [&](const std::string& line) { return line.find(part) != std::string::npos; });
}

TEST(Region, LeavesTheCyclesAndTheWaitOfWhatItDeletes) {
  const ir::Function function = with_replacement(
      "[B------:R-:W3:-:S02] LDS R2, [R0]; [B---3--:R-:W-:Y:S04] FMUL R3, R2, R2;"
      "[B------:R-:W-:-:S01] MOV R5, R2; [B------:R-:W-:Y:S05] FADD R4, R3, R3;"
      "STS.64 [R0], R4; EXIT;",
      3, [](Fragment& f) { f.give(Reg{4}, f.mul(Reg{2}, Reg{2})); }, {ir::Origin{1}});
  const Lines lines = listing(function, true);
  EXPECT_EQ(lines[0], "[B------:R-:W3:-:S06] LDS R2, [R0]");
  EXPECT_EQ(lines[1], "[B---3--:R-:W-:-:S01] MOV R5, R2");
  EXPECT_THAT(lines[2], HasSubstr("FMUL R4, R2, R2"));
  EXPECT_EQ(ir::emit(function).map.at(0x10)->instruction, 0x10U);
}

TEST(Region, ThatEmptiesABlockLeavesItsWaitThere) {
  const ir::Function function = with_replacement(
      "[B------:R-:W3:-:S02] LDS R2, [R0]; @P0 BRA 0x30; [B---3--:R-:W-:Y:S04] FMUL R3, R2, R2;"
      "FADD R4, R3, R3; STS [R0], R4; EXIT;",
      3, [](Fragment& f) { f.give(Reg{4}, f.mul(Reg{6}, Reg{6})); }, {ir::Origin{2}});
  EXPECT_THAT(listing(function, true)[2], testing::MatchesRegex(R"(\[B---3--.* NOP)"));
}

TEST(Fragment, WaitsForAShuffleOnlyWhereItReadsIt) {
  const auto write = [](Fragment& f) {
    const auto butterfly = [&](Reg dest, isa::Source value) {
      return *isa::encode(f.arch(), "SHFL.BFLY", {isa::Pred::always, dest, value, 1, 31});
    };
    const Value other = f.emit(butterfly, Value(Reg{2}));
    f.give(Reg{4}, f.add(other, f.mul(Reg{3}, Reg{3})));
  };
  const Lines lines =
      listing(with_replacement("FFMA R4, R3, R3, R2; STS [R0], R4; EXIT;", 0, write), true);
  EXPECT_THAT(lines,
              Contains(testing::MatchesRegex(R"(\[B------:R-:W0.* SHFL.BFLY PT, R., R2.*)")));
  EXPECT_THAT(lines, Contains(testing::MatchesRegex(R"(\[B------.* FMUL .*)")));
  EXPECT_THAT(lines, Contains(testing::MatchesRegex(R"(\[B0-----.* FADD R4, .*)")));
}

TEST(Fragment, WithSeveralResultsReadsAllInputsFirst) {
  const auto swap = [](Fragment& f) {
    f.give(std::array{std::pair(Reg{4}, Value(Reg{5})), std::pair(Reg{5}, Value(Reg{4}))});
  };
  Lines lines =
      listing(with_replacement("@P0 IMAD.WIDE R4, R4, R5, RZ; STS.64 [R0], R4; EXIT;", 0, swap));
  std::erase(lines, "NOP");
  EXPECT_THAT(Lines(lines.begin(), lines.begin() + 4),
              ElementsAre("MOV R2, R5", "MOV R3, R4", "@P0 MOV R4, R2", "@P0 MOV R5, R3"));
}

Lines exact_listing(const std::string& text, unsigned registers = 40) {
  ir::Function function = must(lift_sass(text, {.resources = {.register_count = registers}}));
  must(apply_rules(function, Mode::exact));
  return listing(function);
}

TEST(ExactSequences, ShareTheHalvesOfAFactor) {
  const Lines lines =
      exact_listing("FFMA R4, R2, R3, R4; FFMA R5, R2, R6, R5; STS.64 [R0], R4; EXIT;");
  EXPECT_EQ(count_with(lines, "0xfffff000"), 3U);
  EXPECT_EQ(count_with(lines, "VOTE"), 2U);
}

TEST(ExactSequences, KeepALivePredicateInARegister) {
  std::string text = "FFMA R4, R2, R3, R4;";
  for (unsigned i = 0; i < 7; ++i) text += "@P" + std::to_string(i) + " STS [R0], R4;";
  const Lines lines = exact_listing(text + "EXIT;");
  EXPECT_THAT(lines[1], testing::MatchesRegex("SEL R.+, RZ, 0x1, !P6"));
  EXPECT_THAT(*(std::ranges::find(lines, "@P0 STS [R0], R4") - 1), StartsWith("LOP3.LUT P6"));
}

TEST(Dump, ShowsEachStage) {
  ir::Function function = must(lift_sass("FFMA R4, R2, R3, R4; FFMA R5, R2, R3, R5; EXIT;"));
  std::map<std::string, std::string> stages;
  must(apply_rules(function, Mode::split, [&](std::string_view stage, std::string_view text) {
    stages[std::string(stage)] += text;
  }));
  EXPECT_THAT(stages["room"], HasSubstr("FFMA R5"));
  EXPECT_THAT(stages["share"], HasSubstr("1 %0 = FMUL R2 R3"));
  EXPECT_THAT(stages["schedule"], HasSubstr("FADD R5"));
}

}  // namespace
}  // namespace ffmafix::test
