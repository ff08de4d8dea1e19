// What the back end may do with the fragments of rules that replace one instruction.

#include <fmt/core.h>

#include "tests/rewriter/check/listings.hpp"

namespace ffmafix::check {
namespace {

/// Instructions so far apart that only their values matter.
std::string spaced(std::initializer_list<const char*> instructions) {
  std::string sass;
  for (const char* instruction : instructions) sass += stall(13) + instruction + " ;";
  return sass;
}

bool is_accepted(const char* original, std::initializer_list<const char*> rewritten) {
  return verdict(spaced({original}), spaced(rewritten), {.keeps_all_bits = true}) == "accepted";
}

TEST(CheckOfFragments, TakesAnyInstructionThatItCanComputeForASite) {
  EXPECT_TRUE(is_accepted("IMAD R4, R2, 0x3, RZ", {"IADD3 R4, R2, R2, R2"}));
  EXPECT_TRUE(is_accepted("IMAD R4, R2, 0x3, RZ", {"LEA R4, R2, R2, 0x1"}));
  EXPECT_TRUE(
      is_accepted("IMAD R4, R2, 0x3, -R3",
                  {"SHF.L.U32 R7, R2, 0x2, RZ", "IADD3 R7, R7, -R2, RZ", "IADD3 R4, -R3, R7, RZ"}));
  EXPECT_FALSE(is_accepted("IMAD R4, R2, 0x3, RZ", {"LEA R4, R2, R2, 0x2"}));
  EXPECT_TRUE(is_accepted("IMNMX R4, R2, R3, PT",
                          {"ISETP.LT.AND P0, PT, R2, R3, PT", "SEL R4, R2, R3, P0"}));
  EXPECT_FALSE(is_accepted("IMNMX R4, R2, R3, PT",
                           {"ISETP.LT.U32.AND P0, PT, R2, R3, PT", "SEL R4, R2, R3, P0"}));
  EXPECT_TRUE(is_accepted("IABS R4, R2", {"IADD3 R7, -R2, RZ, RZ", "IMNMX R4, R2, R7, !PT"}));
  EXPECT_TRUE(is_accepted("LEA.HI R4, R2, R3, RZ, 0x1",
                          {"SHF.R.U32.HI R7, RZ, 0x1f, R2", "IADD3 R4, R7, R3, RZ"}));
  EXPECT_TRUE(is_accepted("LEA.HI.SX32 R4, R2, R3, 0x1",
                          {"SHF.R.S32.HI R7, RZ, 0x1f, R2", "IADD3 R4, R7, R3, RZ"}));
  EXPECT_TRUE(is_accepted("FMUL.M2 R4, R2, 1", {"FADD R4, R2, R2"}));
  EXPECT_TRUE(is_accepted("MOV R4, 0x0", {"LOP3.LUT R4, R2, R2, RZ, 0x3c, !PT"}));
}

TEST(CheckOfFragments, KnowsTheNansAndZerosOfAMinimum) {
  const char* minimum = "FMNMX R4, R2, 1, PT";
  EXPECT_TRUE(is_accepted(minimum, {"FSETP.LT.AND P0, PT, R2, 1, PT", "FSEL R4, R2, 1, P0"}));
  EXPECT_FALSE(is_accepted(minimum, {"FSETP.LTU.AND P0, PT, R2, 1, PT", "FSEL R4, R2, 1, P0"}));
  EXPECT_FALSE(is_accepted("FMNMX R4, R2, RZ, PT",
                           {"FSETP.LT.AND P0, PT, R2, RZ, PT", "FSEL R4, R2, RZ, P0"}));
}

TEST(CheckOfFragments, TriesTheValuesBesideALiteral) {
  const auto with_test = [](const char* test) {
    const char* use = "SEL R4, R3, R6, P0";
    return verdict(spaced({"ISETP.GT.AND P0, PT, R2, 0x12345, PT", use}), spaced({test, use}));
  };
  EXPECT_EQ(with_test("ISETP.GE.AND P0, PT, R2, 0x12346, PT"), "accepted");
  EXPECT_REFUSED(with_test("ISETP.GE.AND P0, PT, R2, 0x12345, PT"), "does not give the result");
}

TEST(CheckOfFragments, WantsEachResultOfASiteWithSeveral) {
  const char *wide = "IMAD.WIDE.U32 R4, R2, 0x10, RZ", *low = "SHF.L.U32 R4, R2, 0x4, RZ";
  EXPECT_TRUE(is_accepted(wide, {low, "SHF.R.U32.HI R5, RZ, 0x1c, R2"}));
  EXPECT_FALSE(is_accepted(wide, {low, "SHF.R.S32.HI R5, RZ, 0x1c, R2"}));
  EXPECT_FALSE(is_accepted(wide, {low}));
}

TEST(CheckOfFragments, LetsSitesShareAndInterleaveTheirSteps) {
  const std::string original =
      spaced({"FFMA R4, R2, R3, R4", "FFMA R5, R2, R3, R5", "FFMA R5, R2, R6, R5"});
  const auto with_second_product_in = [&](const char* product, const char* sum) {
    return verdict(original,
                   spaced({"FMUL R7, R2, R3", product, "FADD R4, R7, R4", "FADD R5, R7, R5", sum}));
  };
  EXPECT_EQ(with_second_product_in("FMUL R6, R2, R6", "FADD R5, R6, R5"), "accepted");
  EXPECT_REFUSED(with_second_product_in("FMUL R7, R2, R6", "FADD R5, R7, R5"),
                 "does not give the result");
}

TEST(CheckOfFragments, WantsAWaitForAnInsertedConversion) {
  const auto with_wait = [](char wait) {
    return verdict(stall(4) + "FADD R4, R2, 0.5 ;",
                   fmt::format("{} MOV R7, 0x1 ; [B------:R-:W0:-:S02] I2F R7, R7 ;"
                               "[B{}-----:R-:W-:Y:S04] FMUL R7, R7, 0.5 ; {} FADD R4, R2, R7 ;",
                               stall(8), wait, stall(4)));
  };
  EXPECT_EQ(with_wait('0'), "accepted");
  EXPECT_REFUSED(with_wait('-'), "reads R7 too early");
}

TEST(CheckOfFragments, TakesNoMufuForItsTrueValue) {
  EXPECT_REFUSED(
      verdict(stall(4) + "FMUL R4, R2, 0.5 ;",
              "[B------:R-:W0:-:S02] MUFU.RCP R7, 2 ; [B0-----:R-:W-:Y:S04] FMUL R4, R2, R7 ;"),
      "does not give the result");
}

TEST(CheckOfFragments, FollowsASlowPathAroundALaterSitesProduct) {
  const auto with_scratch = [](const std::string& scratch) {
    return verdict(
        spaced({"IABS R4, R2", "FFMA R5, R3, R3, R5", "STS.64 [RZ], R4", "EXIT"}),
        spaced({"FMUL R8, R3, R3", "MOV R7, R2", "ISETP.LT.AND P0, PT, R2, RZ, PT",
                "VOTE.ANY P0, P0", "@P0 BRA 0x90", "MOV R4, R7", "FADD R5, R8, R5",
                "STS.64 [RZ], R4", "EXIT", ("IADD3 " + scratch + ", -R2, RZ, RZ").c_str(),
                ("IMNMX R7, R2, " + scratch + ", !PT").c_str(), "BRA 0x50"}));
  };
  EXPECT_EQ(with_scratch("R9"), "accepted");
  EXPECT_REFUSED(with_scratch("R8"), "does not give the result");
}

TEST(CheckOfFragments, WantsASavedPredicateBack) {
  const auto restoring = [](const char* restore) {
    const char* use = "@P0 MOV R5, R6";
    return verdict(spaced({"IMNMX R4, R2, R3, PT", use}),
                   spaced({"SEL R7, RZ, 0x1, !P0", "ISETP.LT.AND P0, PT, R2, R3, PT",
                           "SEL R4, R2, R3, P0", restore, use}));
  };
  EXPECT_EQ(restoring("LOP3.LUT P0, RZ, R7, 0x1, RZ, 0xc0, !PT"), "accepted");
  EXPECT_REFUSED(restoring("LOP3.LUT P0, RZ, R7, 0x2, RZ, 0xc0, !PT"), "another value in P0");
}

}  // namespace
}  // namespace ffmafix::check
