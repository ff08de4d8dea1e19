#include "rewriter/isa/encode.hpp"

#include <gtest/gtest.h>

#include <random>

#include "rewriter/isa/print.hpp"
#include "rewriter/isa/syntax.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::isa {
namespace {

constexpr Reg kR2{2}, kR4{4}, kR6{6};
constexpr Pred kP1{1};

std::string encoded(Arch arch, const Mnemonic& mnemonic, std::initializer_list<Operand> operands) {
  const std::optional<Word> word = encode(arch, mnemonic, operands);
  return word ? print(arch, *word) : "none";
}

TEST(Encode, TakesRegistersImmediatesAndConstantsOnEveryTarget) {
  const Source constant = Source::constant(0, 0x160);
  for (const Arch arch : kArchs) {
    EXPECT_EQ(encoded(arch, "IADD3", {kR2, -Source(kR4), -1, kR6}), "IADD3 R2, -R4, -0x1, R6 ;");
    EXPECT_EQ(encoded(arch, "IADD3", {kR2, kP1, kR4, 0xffffffffU, Reg::zero}),
              "IADD3 R2, P1, R4, -0x1, RZ ;");
    EXPECT_EQ(encoded(arch, "IMAD.WIDE.U32", {kR2, kR4, kR6, constant}),
              "IMAD.WIDE.U32 R2, R4, R6, c[0x0][0x160] ;");
    EXPECT_EQ(encoded(arch, "SHF.R.U32.HI", {kR2, Reg::zero, 23, kR4}),
              "SHF.R.U32.HI R2, RZ, 0x17, R4 ;");
    EXPECT_EQ(encoded(arch, "FMNMX.FTZ", {kR2, Source(kR4).magnitude(), 0.5F, !Condition()}),
              "FMNMX.FTZ R2, |R4|, 0.5, !PT ;");
    EXPECT_EQ(encoded(arch, "FSEL", {kR2, kR4, -constant, kP1}),
              "FSEL R2, R4, -c[0x0][0x160], P1 ;");
    EXPECT_EQ(encoded(arch, "ISETP.GE.U32.AND", {kP1, Pred::always, kR4, 7, Pred::always}),
              "ISETP.GE.U32.AND P1, PT, R4, 0x7, PT ;");
    EXPECT_EQ(encoded(arch, "MUFU.RSQ", {kR2, kR4}), "MUFU.RSQ R2, R4 ;");
    EXPECT_EQ(encoded(arch, "I2F.S8", {kR2, Operand(kR4).with("B2")}), "I2F.S8 R2, R4.B2 ;");
    EXPECT_EQ(encoded(arch, "SHFL.BFLY", {Pred::always, kR2, kR4, 1, 31}),
              "SHFL.BFLY PT, R2, R4, 0x1, 0x1f ;");
    EXPECT_EQ(encoded(arch, "HADD2.F32", {kR2, -Source(Reg::zero), Operand(kR4).with("H1_H1")}),
              "HADD2.F32 R2, -RZ, R4.H1_H1 ;");
    EXPECT_EQ(encoded(arch, "S2R", {kR2, Operand::named("SR_LANEID")}), "S2R R2, SR_LANEID ;");
    EXPECT_EQ(encoded(arch, "MOV", {kR2, 1.0F}), "MOV R2, 0x3f800000 ;");
  }
}

TEST(Encode, RefusesWhatNoFormCanHold) {
  const Source constant = Source::constant(0, 0x160);
  EXPECT_EQ(encoded(Arch::sm_80, "FMUL", {kR2, kR4}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "FMUL", {kR2, kR4, kR4, kR4}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "FMUL", {kR2, constant, kR4}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "FMUL", {kR2, kR4, 2}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "FMUL.SAT.FTZ", {kR2, kR4, kR4}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "DMUL", {kR2, kR4, 2.0F}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "SEL", {kR2, -Source(kR4), kR4, kP1}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "SHFL.UP", {kP1, kR2, kR4, 32, 0}), "none");
  EXPECT_EQ(encoded(Arch::sm_80, "MOV", {kR2, 1LL << 32}), "none");
  EXPECT_EQ(encoded(Arch::sm_70, "MOV", {kR2, UniformReg{4}}), "none");
  EXPECT_EQ(encoded(Arch::sm_70, "LDL", {kR2, Operand::address(kR4, 0, UniformReg{4})}), "none");
}

TEST(Encode, NeverAnswersWithTheWordOfASimilarRequest) {
  const Source r4 = kR4;
  const std::pair<Operand, const char*> cases[] = {
      {r4, "R4"},
      {-r4, "-R4"},
      {r4.magnitude(), "|R4|"},
      {Operand(r4).with("H0_H0"), "R4.H0_H0"},
      {Operand(r4).with("H1_H1"), "R4.H1_H1"},
      {UniformReg{4}, "UR4"},
      {Source::constant(0, 4), "c[0x0] [0x4]"},
      {Source::constant(4, 0), "c[0x4] [0x0]"},
  };
  for (int round = 0; round < 2; ++round) {
    for (const auto& [operand, text] : cases) {
      const std::string operands = std::string(" R2, R2, ") + text + " ;";
      EXPECT_EQ(encoded(Arch::sm_80, "HMUL2", {kR2, kR2, operand}), "HMUL2" + operands);
      EXPECT_EQ(encoded(Arch::sm_80, "HMUL2.SAT", {kR2, kR2, operand}), "HMUL2.SAT" + operands);
    }
    EXPECT_EQ(encoded(Arch::sm_70, "HMUL2", {kR2, kR2, UniformReg{4}}), "none");
  }
}

TEST(Encode, UndoesDecodeForEveryForm) {
  std::mt19937_64 dice(1);
  for (const Arch arch : kArchs) {
    std::size_t tried = 0;
    for (const Form& form : forms_of(arch)) {
      const Syntax& syntax = syntax_of(arch, form);
      for (int trial = 0; trial < 8 && !syntax.hides_register; ++trial) {
        const Word low = dice(), noise = low | Word{dice()} << 64;
        const Word word = guarded(form.pattern | (noise & ~form.mask), {});
        const std::optional<Instruction> decoded = decode(arch, word);
        if (!decoded || find_form(arch, word) != &form) continue;
        ++tried;
        const auto again = encode(arch, {decoded->opcode, decoded->modifiers}, decoded->operands);
        EXPECT_TRUE(again && decode(arch, *again) == decoded) << print(arch, word);
      }
    }
    EXPECT_GT(tried, 4 * forms_of(arch).size());
  }
}

TEST(Encode, GivesShortNamesTheSameWordOnEveryTarget) {
  const DotProduct product{kR2, {kR4, true}, {Source::constant(0, 0x10), false}, kR6};
  const FloatMode mode{Rounding::up, true, false, true};
  const std::pair<Word, const char*> cases[] = {
      {fmul(kR2, -Source(kR4), Source::constant(3, 8), mode),
       "FMUL.FTZ.RP.SAT R2, -R4, c[0x3][0x8]"},
      {fadd(kR2, kR4, Source::immediate(2.0F), {.zero_wins = true}), "FADD.FTZ R2, R4, 2"},
      {fsetp(kP1, Compare::at_least_or_nan, kR4, kR6, Combine::either, !Condition(kP1)),
       "FSETP.GEU.OR P1, PT, R4, R6, !P1"},
      {mov(kR2, kR4), "MOV R2, R4"},
      {add_integer(kR2, kR4, -8), "IADD3 R2, R4, -0x8, RZ"},
      {test_bits(kP1, kR4, 3), "LOP3.LUT P1, RZ, R4, 0x3, RZ, 0xc0, !PT"},
      {select(kR2, kR4, Source::immediate(1U), kP1), "SEL R2, R4, 0x1, P1"},
      {vote_any(kP1, kP1), "VOTE.ANY P1, P1"},
      {ballot(kR2, kP1), "VOTE.ANY R2, PT, P1"},
      {widen(kR2, kR4), "F2F.F64.F32 R2, R4"},
      {narrow(kR2, kR4, Rounding::toward_zero), "F2F.F32.F64.RZ R2, R4"},
      {dmul(kR2, kR4, kR6), "DMUL R2, R4, R6"},
      {dadd(kR2, kR4, kR6, Rounding::down), "DADD.RM R2, R4, R6"},
      {widen_bytes(kR2, kR4, true, Half::high), "PRMT R2, R4, 0xb3a2, RZ"},
      {dp2a(product, Half::high, kR2, kR4, kR6), "IDP.2A.HI.S16.U8 R2, R4, c[0x0][0x10], R6"},
      {store_to_stack(4, kR2), "STL [R1+0x4], R2"},
      {load_from_stack(kR2, -4), "LDL R2, [R1+-0x4]"},
      {nop(), "NOP"},
      {branch(), "BRA 0x10"},
      {call(), "CALL.REL.NOINC 0x10"},
      {return_to(kR2), "RET.REL.NODEC R2 0x10"},
  };
  const std::pair<Word, const char*> uniform_cases[] = {
      {relative_to(store_to_stack(-4, kR2), UniformReg{9}), "STL [UR9+-0x4], R2"},
      {relative_to(load_from_stack(kR2, -4), UniformReg{9}), "LDL R2, [UR9+-0x4]"},
      {load_uniform(UniformReg{9}, 0x28), "ULDC UR9, c[0x0][0x28]"},
  };
  for (const Arch arch : kArchs) {
    for (const auto& [word, text] : cases) EXPECT_EQ(print(arch, word), text + std::string(" ;"));
    if (!facts_of(arch).has_uniform_registers) continue;
    for (const auto& [word, text] : uniform_cases)
      EXPECT_EQ(print(arch, word), text + std::string(" ;"));
  }
}

}  // namespace
}  // namespace ffmafix::isa
