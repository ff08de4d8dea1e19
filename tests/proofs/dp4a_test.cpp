#include <fmt/core.h>

#include "tests/proofs/planned.hpp"

namespace ffmafix::test {
namespace {

TEST_F(Proof, Dp4aKeepsItsBitsWithAllSigns) {
  for (const char* signs : {"S8.S8", "S8.U8", "U8.S8", "U8.U8"}) {
    for (const char* b : {"R1", "c[0x0][0x160]"}) {
      const Listing rule = planned(fmt::format("IDP.4A.{} R3, R0, {}, R2", signs, b));
      EXPECT_EQ(by_bitwuzla(rule, lemma("same_bits.smt2")), kProved) << rule.text();
      EXPECT_EQ(by_bitwuzla(rule.with(".HI", ".LO"), lemma("same_bits.smt2")), kRefuted);
    }
    // Two more that read R1 make the rule widen that operand.
    const Listing exchanged = planned(fmt::format(
        "IDP.4A.{0} R3, R0, R1, R2; IDP.4A.{0} R4, R5, R1, R2; IDP.4A.{0} R6, R7, R1, R2", signs));
    EXPECT_TRUE(contains(exchanged.text(), "PRMT R1")) << exchanged.text();
    EXPECT_EQ(by_bitwuzla(exchanged, lemma("same_bits.smt2")), kProved) << exchanged.text();
  }
  const Listing without_a_sign = planned("IDP.4A.S8.U8 R3, R0, R1, R2").with("0x9180", "0x4180");
  EXPECT_EQ(by_bitwuzla(without_a_sign, lemma("same_bits.smt2")), kRefuted);
}

}  // namespace
}  // namespace ffmafix::test
