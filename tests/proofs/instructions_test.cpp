// The provers' meaning of FP32 arithmetic, where it is the GPU's and not IEEE's.

#include <fmt/core.h>

#include "tests/proofs/planned.hpp"

namespace ffmafix::test {
namespace {

TEST_F(Proof, InstructionsFlushAndSaturateAsAnH100Does) {
  const std::pair<const char*, const char*> results[] = {
      // (1 - 2^-24) * 2^-126 has 24 bits, and so stays below the smallest normal number.
      {"FMUL 0x3f7fffff 0x800000", "00800000"},
      {"FMUL.FTZ 0x3f7fffff 0x800000", "00000000"},
      {"FFMA.FTZ 0x3f7ffffe 0x800001 0x0", "00800000"},
      {"FFMA.FTZ 0x80000001 0x7f800000 0x0", "7fffffff"},
      {"FFMA.FMZ 0x80000001 0x7f800000 0x80000000", "00000000"},
      {"FADD.SAT 0x7fc00000 0x0", "00000000"},
      {"FADD.SAT 0x80000000 0x80000000", "00000000"},
      {"FADD.SAT 0x3f800000 0x3f800000", "3f800000"}};
  for (const auto& [instruction, bits] : results) {
    EXPECT_EQ(by_bitwuzla(Listing(fmt::format("result = {}\n", instruction)),
                          fmt::format("(define-fun claim () Bool (= result.bits #x{}))", bits)),
              kProved)
        << instruction;
  }
}

TEST_F(Proof, AModifierWithoutAMeaningIsNotIgnored) {
  const Listing scaled("result = FMUL.D2 a b\noriginal = FMUL a b\n");
  EXPECT_THROW(by_bitwuzla(scaled, lemma("same_float.smt2")), std::runtime_error);
}

}  // namespace
}  // namespace ffmafix::test
