// The shortcuts of the rule `ffma`, and the lemmas of its exact sequence.

#include <fmt/core.h>

#include "rewriter/rules/ffma/exact.hpp"
#include "tests/proofs/gappa.hpp"
#include "tests/proofs/planned.hpp"
#include "tests/support/parallel.hpp"

namespace ffmafix::test {
namespace {

/// Those that the rule does without a slow path in mode `exact`, in any of the 24 settings.
std::vector<Listing> shortcuts_for(std::string_view operands) {
  std::vector<Listing> found;
  for (const char* flushing : {"", ".FTZ", ".FMZ"}) {
    for (const char* rounding : {"", ".RM", ".RP", ".RZ"}) {
      for (const char* saturation : {"", ".SAT"}) {
        Listing rule =
            planned(fmt::format("FFMA{}{}{} R3, {}", flushing, rounding, saturation, operands));
        if (!contains(rule.text(), "VOTE")) found.push_back(std::move(rule));
      }
    }
  }
  return found;
}

void expect_shortcuts_keep_bits(std::string_view operands, std::size_t at_least) {
  const std::vector<Listing> rules = shortcuts_for(operands);
  EXPECT_GE(rules.size(), at_least) << operands;
  parallel_for(rules.size(), [&](std::size_t i) {
    EXPECT_EQ(by_bitwuzla(rules[i], lemma("same_float.smt2")), kProved) << rules[i].text();
  });
}

TEST_F(Proof, ShortcutsForAnAddendOfZeroKeepTheBits) {
  for (const char* operands : {"R0, R1, RZ", "R0, R1, -RZ"})
    expect_shortcuts_keep_bits(operands, 10);
  for (const char* operands : {"R0, 0.25, RZ", "R0, -1.5, RZ"})
    expect_shortcuts_keep_bits(operands, 4);

  const std::string same = lemma("same_float.smt2");
  EXPECT_EQ(by_bitwuzla(planned("FFMA R3, R0, R1, RZ", Mode::split), same), kRefuted);
  EXPECT_EQ(by_bitwuzla(planned("FFMA R3, R0, 0.25, RZ", Mode::split), same), kRefuted);
  EXPECT_EQ(by_bitwuzla(planned("FFMA R3, R0, R1, RZ").with("NEU.AND R1", "NEU.AND R0"), same),
            kRefuted);
}

TEST_F(Proof, ShortcutsForAFactorOfZeroKeepTheBits) {
  for (const char* operands : {"-RZ, R1, R2", "R0, RZ, R2"})
    expect_shortcuts_keep_bits(operands, 16);
  const Listing flushing_too_little = planned("FFMA.FTZ R3, R0, RZ, R2").with("FADD.FTZ", "FADD");
  EXPECT_EQ(by_bitwuzla(flushing_too_little, lemma("same_float.smt2")), kRefuted);
}

TEST_F(Proof, ShortcutsForAFactorOfOneKeepTheBits) {
  const auto verdict_on = [](const Listing& rule) {
    const Listing against_sum =
        rule.with("= FFMA", "= FADD").with("R0 0xbf800000 R2", "t0 R2").named("a", "product");
    const char* flushes = rule.steps().back().has("FTZ") ? "true" : "false";
    return by_bitwuzla(against_sum, lemma("unit_factor.smt2", {{"FLUSHES", flushes}}));
  };
  const std::vector<Listing> rules = shortcuts_for("R0, -1, R2");
  ASSERT_EQ(rules.size(), 16U);
  for (const Listing& rule : rules) EXPECT_EQ(verdict_on(rule), kProved) << rule.text();
  EXPECT_EQ(verdict_on(rules.front().with("FMUL", "FMUL.SAT")), kRefuted);
}

Listing exact_sequence() {
  return planned("FFMA R3, R0, R1, R2")
      .named("a b c",
             "product ah al bh bl hh e1 hl e2 lh e3 ll from_product "
             "sum b_part a_part a_excess b_excess from_sum down up is_odd excess _ _ _ _ taken");
}

TEST_F(Proof, HalvesAreExact) {
  EXPECT_EQ(by_bitwuzla(exact_sequence(), lemma("halves.smt2")), kProved);
  EXPECT_EQ(by_bitwuzla(exact_sequence().with("0xfffff000", "0xffffe000"), lemma("halves.smt2")),
            kRefuted);
}

/// Signs and powers of two change nothing between the ends of the range, which are here too.
TEST_F(Proof, TheProductsErrorIsExact) {
  const auto for_exponents = [](int a, int b) {
    const std::string ranges =
        fmt::format("{} /\\ {} /\\ al in [0, 4095b{}]", in_binade("a", a), in_binade("b", b),
                    std::max(a, kLeastNormalExponent) - 23);
    return lemma("product_error.g", {{"RANGES", ranges}});
  };
  const Listing sequence = exact_sequence();
  std::vector<std::pair<int, int>> exponents = {{0, 0}, {-51, -50}, {-126, 25}, {63, 63}};
  // In a smaller factor the high half has one bit or none, and Gappa finds no proof.
  for (int subnormal = -136; subnormal < kLeastNormalExponent; ++subnormal)
    exponents.insert(exponents.end(),
                     {{subnormal, -101 - subnormal}, {-101 - subnormal, subnormal}});
  parallel_for(exponents.size(), [&](std::size_t i) {
    const auto [a, b] = exponents[i];
    EXPECT_EQ(by_gappa(sequence, for_exponents(a, b)), kProved) << a << ' ' << b;
  });
  EXPECT_EQ(by_gappa(sequence.with("b 0xfffff000", "b 0xfffff800"), for_exponents(0, 0)), kRefuted);
  EXPECT_EQ(by_gappa(sequence, for_exponents(-52, -52)), kRefuted);
}

TEST_F(Proof, TheSumsErrorIsExact) {
  const Listing sequence = exact_sequence().freeing("product");
  const auto for_addend = [](int exponent, bool is_negative) {
    return lemma(
        exponent < 0 && is_negative ? "ordered_sum_error.g" : "sum_error.g",
        {{"RANGES", in_binade("product", 0) + " /\\ " + in_binade("c", exponent, is_negative)}});
  };
  constexpr int kWidestGap = 24;
  parallel_for(2 * (2 * kWidestGap + 1), [&](std::size_t i) {
    EXPECT_EQ(by_gappa(sequence, for_addend(int(i / 2) - kWidestGap, i % 2 != 0)), kProved) << i;
  });
  // Dekker's shorter sum, which needs the larger term first.
  const Listing unordered = sequence.with("FADD a_excess b_excess", "FADD b_excess 0x0");
  EXPECT_EQ(by_gappa(unordered, for_addend(5, false)), kRefuted);
}

TEST_F(Proof, TheSumsErrorIsExactForDistantTerms) {
  const Listing sequence = exact_sequence().freeing("product");
  const auto with_larger = [](const char* larger, const char* smaller) {
    return lemma("distant_sum_error.smt2", {{"LARGER", larger}, {"SMALLER", smaller}});
  };
  EXPECT_EQ(by_bitwuzla(sequence, with_larger("product", "c")), kProved);
  EXPECT_EQ(by_bitwuzla(sequence, with_larger("c", "product")), kProved);
  const Listing unordered = sequence.with("FADD a_excess b_excess", "FADD b_excess 0x0");
  EXPECT_EQ(by_bitwuzla(unordered, with_larger("c", "product")), kRefuted);
}

TEST_F(Proof, TheErrorsAreAddedWithRoundingToOdd) {
  const Listing sequence = exact_sequence().freeing("from_sum from_product");
  EXPECT_EQ(by_bitwuzla(sequence, lemma("odd_sum.smt2")), kProved);
  EXPECT_EQ(by_bitwuzla(sequence.with("FADD.RP", "FADD"), lemma("odd_sum.smt2")), kRefuted);
}

TEST_F(Proof, TheRangeTestSendsAllElseToTheSlowPath) {
  EXPECT_EQ(by_bitwuzla(exact_sequence(), lemma("range_test.smt2")), kProved);
  EXPECT_EQ(by_bitwuzla(exact_sequence().with("0xd800000", "0xc800000"), lemma("range_test.smt2")),
            kRefuted);
}

TEST_F(Proof, TheSlowPathRoundsOnce) {
  rules::Fragment f(isa::Arch::sm_80);
  f.give(isa::Reg{3}, rules::fused_in_double(f, {isa::Reg{0}, isa::Reg{1}, isa::Reg{2}}));
  const Listing path = Listing(f).named("a b c", "_ _ _ _ _ _ _ up _ _ _ down").freeing("up down");
  EXPECT_EQ(by_bitwuzla(path, lemma("through_double.smt2")), kProved);
  EXPECT_EQ(by_bitwuzla(path.with("if t", "if !t"), lemma("through_double.smt2")), kRefuted);
}

}  // namespace
}  // namespace ffmafix::test
