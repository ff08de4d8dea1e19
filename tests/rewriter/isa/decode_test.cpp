#include "rewriter/isa/decode.hpp"

#include <gtest/gtest.h>

#include <random>

#include "rewriter/isa/instruction.hpp"
#include "rewriter/isa/parse.hpp"
#include "rewriter/isa/print.hpp"
#include "tests/support/must.hpp"

namespace ffmafix::isa {
namespace {

using test::must;

Effects effects_of(Arch arch, std::string_view text) {
  return decode_effects(arch, must(parse(arch, text))).value();
}

std::string reads(Arch arch, std::string_view text) { return print(effects_of(arch, text).reads); }
std::string writes(Arch arch, std::string_view text) {
  return print(effects_of(arch, text).writes);
}
std::string kills(Arch arch, std::string_view text) {
  return print(effects_of(arch, text).kills());
}

TEST(Effects, IncludeTheGuardAndNeverTheZeroRegister) {
  EXPECT_EQ(reads(Arch::sm_80, "@!P2 FFMA R4, RZ, UR6, -R7"), "R7 UR6 P2");
  EXPECT_EQ(reads(Arch::sm_90, "@UP1 UIADD3 UR4, UR5, 0x1, URZ"), "UR5 UP1");
  EXPECT_EQ(writes(Arch::sm_80, "LDS.128 RZ, [R2]"), "");
}

TEST(Effects, CoverOperandsThatAreWiderThanTheirName) {
  EXPECT_EQ(reads(Arch::sm_70, "LDG.E.SYS R0, [R2]"), "R2-3");
  EXPECT_EQ(reads(Arch::sm_90, "STG.E.128 desc[UR4][R2.64+0x10], R8"), "R2-3 R8-11 UR4-5");
  EXPECT_EQ(reads(Arch::sm_80, "HMMA.16816.F32 R4, R12, R20, R24"), "R12-15 R20-21 R24-27");
  EXPECT_EQ(writes(Arch::sm_90, "HGMMA.64x256x16.F32 R24, gdesc[UR4], R24, gsb0"), "R24-151");
  EXPECT_EQ(reads(Arch::sm_80, "RET.REL.NODEC R20 0x0"), "R20-21");
}

TEST(Effects, CoverTheDescriptorThatAmpereDoesNotPrint) {
  const Word load = make_word(0x0000000402067981, 0x000ea2000c1e1900);
  EXPECT_EQ(print(Arch::sm_80, load), "LDG.E R6, [R2.64] ;");
  EXPECT_EQ(print(decode_effects(Arch::sm_80, load).value().reads), "R2-3 UR4-5");
}

TEST(Effects, CoverTheConversionThatNvdisasmSkipsOnTuring) {
  const Effects pack =
      decode_effects(Arch::sm_75, make_word(0x000000babbb9723e, 0x000fe400000000ff)).value();
  EXPECT_EQ(print(pack.reads), "R186-187");
  EXPECT_EQ(print(pack.writes), "R185");
}

TEST(Effects, FollowTheMaskOfAPredicateMove) {
  EXPECT_EQ(reads(Arch::sm_75, "P2R R4, PR, RZ, 0x6"), "P1-2");
  EXPECT_EQ(kills(Arch::sm_75, "R2P PR, R4, 0x41"), "P0 P6");
  EXPECT_EQ(writes(Arch::sm_75, "R2P PR, R4, R5"), "P0-6");
  EXPECT_EQ(kills(Arch::sm_75, "R2P PR, R4, R5"), "");
}

TEST(Effects, KillNothingWhereTheOldValueMaySurvive) {
  EXPECT_EQ(kills(Arch::sm_80, "MOV R4, R6"), "R4");
  EXPECT_EQ(kills(Arch::sm_80, "MOV R4, R6, 0x3"), "");
  EXPECT_EQ(kills(Arch::sm_90, "LDG.E R4, desc[UR4][R2.64]"), "R4");
  EXPECT_EQ(kills(Arch::sm_90, "LDG.E R4, desc[UR4][R2.64], P1"), "");
}

TEST(Effects, TellHowAnInstructionIsTimed) {
  EXPECT_EQ(effects_of(Arch::sm_80, "IMAD.MOV.U32 R4, RZ, RZ, R6").unit, Unit::imad);
  EXPECT_EQ(effects_of(Arch::sm_80, "IMAD.WIDE R4, R2, R3, R6").unit, Unit::fixed);
  EXPECT_EQ(effects_of(Arch::sm_80, "MUFU.RCP R4, R2").unit, Unit::variable);
  EXPECT_EQ(effects_of(Arch::sm_80, "BAR.SYNC 0x0").unit, Unit::control);
  EXPECT_EQ(effects_of(Arch::sm_75, "HADD2 R4, R2, R3").unit, Unit::fixed);
  EXPECT_EQ(effects_of(Arch::sm_75, "[B------:R-:W0:-:S01] HADD2 R4, R2, R3").unit, Unit::variable);
}

TEST(Effects, AreRefusedForAnUnknownOpcodeOrWidth) {
  EXPECT_FALSE(decode_effects(Arch::sm_80, 0));
  const Word load = must(parse(Arch::sm_80, "LDL R4, [R1]"));
  EXPECT_FALSE(decode_effects(Arch::sm_80, Field{73, 3}.set(load, 7)));
}

TEST(Decode, KeepsEveryOperandInItsPlace) {
  const Word word = must(parse(Arch::sm_80, "@!P3 IADD3 R4, -R5, c[0x1][0x170], RZ"));
  const Instruction add = decode(Arch::sm_80, word).value();
  EXPECT_TRUE(add.guard.inverted && add.guard.predicate == 3);
  ASSERT_EQ(add.operands.size(), 6U);
  EXPECT_EQ(add.operands[1], Operand(Pred::always));
  EXPECT_TRUE(add.operands[3].negated && add.operands[3].reg == Reg{5});
  EXPECT_EQ(add.operands[4].kind, OperandKind::constant);
  EXPECT_TRUE(add.operands[4].bank == 1 && add.operands[4].value == 0x170);
}

TEST(Decode, TakesAnAddressApart) {
  const Word word = must(parse(Arch::sm_90, "STG.E.64 desc[UR6][R2.64+-0x8], R4"));
  const Instruction store = decode(Arch::sm_90, word).value();
  const Operand& address = store.operands[0];
  EXPECT_EQ(store.modifiers, Modifiers("E.64"));
  EXPECT_EQ(address.kind, OperandKind::address);
  EXPECT_TRUE(address.descriptor == UniformReg{6} && address.reg == Reg{2} && address.has("64"));
  EXPECT_EQ(address.value, -8);
}

TEST(Parse, GivesTheWordsThatPtxasEmits) {
  EXPECT_EQ(must(parse(Arch::sm_80, "FFMA.FTZ.SAT R4, R5, c[0x0][0x170], R7 ;")),
            make_word(0x00005c0005047a23, 0x000fe20000012007));
  EXPECT_EQ(must(parse(Arch::sm_80, "[B------:R-:W-:Y:S04] FMUL R9, -R5, R6")),
            make_word(0x0000000605097220, 0x000fc80000400100));
  EXPECT_EQ(must(parse(Arch::sm_70, "FSETP.LT.AND P1, PT, |R5|, +INF, PT")),
            make_word(0x7f8000000500780b, 0x000fe20003f21200));
  EXPECT_EQ(must(parse(Arch::sm_90, "[B------:R0:W-:-:S01] STL [R1+0x10], R6")),
            make_word(0x0000100601007387, 0x0001e20000100800));
}

TEST(Parse, CountsABranchTargetFromTheStartOfTheCode) {
  const std::vector<Word> words = must(assemble(Arch::sm_90, "NOP ;\n @P0 BRA 0x0 ;\n EXIT ;\n"));
  ASSERT_EQ(words.size(), 3U);
  EXPECT_EQ(decode(Arch::sm_90, words[1]).value().operands.back().value, -32);
  EXPECT_EQ(print(Arch::sm_90, words[1], 16), "@P0 BRA 0x0 ;");
}

TEST(Parse, RefusesWhatNoWordCanHold) {
  for (const char* text :
       {"", "FFMA R4, R5, R6", "FFMA R255, R5, R6, R7", "FADD.FMZ R4, R5, R6", "@Q0 NOP",
        "FADD R4, R5, c[0x0][0x171]", "FMUL R4, |R5, R6", "[B9] NOP", "FFMA R4, R5, UR6, R7"}) {
    EXPECT_FALSE(parse(Arch::sm_70, text)) << text;
  }
}

TEST(Print, ShowsAnUnknownWordRaw) {
  EXPECT_EQ(print(Arch::sm_80, make_word(0x7000, 1)),
            ".word 0x0000000000007000 0x0000000000000001 ;");
}

TEST(Print, GivesTextThatParsesBackForAnyWord) {
  std::mt19937_64 dice(1);
  unsigned decoded = 0;
  for (int trial = 0; trial < 6000; ++trial) {
    const Arch arch = kArchs[trial % kArchs.size()];
    // NOLINTNEXTLINE(misc-redundant-expression): each call draws anew.
    const Word word = make_word(dice(), dice() & dice());
    const std::string text = print(arch, word);
    if (text.starts_with(".word")) continue;
    ++decoded;
    const Result<Word> parsed = parse(arch, text);
    EXPECT_EQ(parsed ? print(arch, *parsed) : "not parsed", text);
  }
  EXPECT_GT(decoded, 200U);
}

}  // namespace
}  // namespace ffmafix::isa
