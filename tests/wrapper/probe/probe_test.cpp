#include <gtest/gtest.h>

#include "rewriter/policy/cards.hpp"
#include "rewriter/support/text.hpp"
#include "rewriter/translate.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"
#include "tests/support/toolkit.hpp"
#include "wrapper/probe/findings.hpp"
#include "wrapper/probe/kernels.hpp"
#include "wrapper/probe/tiles.hpp"

namespace ffmafix::probe {
namespace {

constexpr Rates rates(Rate ffma, Rate dp4a) {
  Rates all;
  all[Rule::ffma] = ffma;
  all[Rule::dp4a] = dp4a;
  return all;
}

/// With the cycles of IMMA, HMMA and TF32, each as it is and lowered; 0 where a card lacks it.
constexpr Rates with_tensor_cycles(Rates all, std::array<Rate, 3> cycles) {
  for (std::size_t i = 0; const Rule rule : {Rule::imma, Rule::hmma, Rule::tf32}) {
    const Rate& taken = cycles[i++];
    if (taken.original != 0) all[rule] = {1 / taken.original, 1 / taken.replacement};
  }
  return all;
}

/// As fractions of the card's full rate. A pair of FMUL and FADD runs at half of it at best.
constexpr Rates kHealthy =
    with_tensor_cycles(rates({1, 0.5}, {1, 1}), {{{8, 141}, {8, 160}, {8, 80}}});

/// A card whose FFMA lets other work pass, or else holds it up.
Measurement measured(const std::string& name, unsigned sm, const Rates& all, bool overlaps = true) {
  const double ffma = 1 / all[Rule::ffma].original;
  const double pairs = kPairsPerMixedFfma / all[Rule::ffma].replacement;
  return {name, sm, all, 0, kPairsPerMixedFfma / (overlaps ? std::max(ffma, pairs) : ffma + pairs)};
}

struct ReportedCard {
  std::string_view profile;
  unsigned sm;
  Rates locked;
};

/// The owners' figures of docs/cards.md. Where they give none for DP2A, it is taken as unthrottled.
/// The cycles of lowered tensor instructions are modelled.
constexpr ReportedCard kReported[] = {
    {"cmp170hx", 80,
     with_tensor_cycles(rates({0.39 / 12.5, 6.25 / 12.5}, {1 / 32.0, 1}),
                        {{{256, 141}, {256, 256}, {256, 128}}})},
    {"cmp50hx", 75, rates({0.43 / 13.5, 6.88 / 13.5}, {1 / 33.0, 1 / 2.25})},
    {"cmp90hx", 86,
     with_tensor_cycles(rates({1 / 32.0, 1 / 64.0}, {1 / 32.0, 1}),
                        {{{512, 224}, {512, 2048}, {512, 1024}}})},
    {"cmp70hx", 86, rates({1 / 32.0, 1 / 64.0}, {1 / 32.0, 1})},
    {"cmp40hx", 75, with_tensor_cycles(rates({1, 0.5}, {1 / 32.0, 1}), {{{256, 88}, {512, 112}}})},
    {"gtx16", 75, with_tensor_cycles(rates({1, 0.5}, {1, 1}), {{{256, 88}, {512, 112}}})},
};

TEST(Advice, OwnersRatesGiveEachProfileAndAnUnlockGivesNothing) {
  ASSERT_EQ(std::size(kReported), kCardProfiles.size());
  for (const auto& [profile, sm, locked] : kReported) {
    const std::string name(profile);
    EXPECT_EQ(card_setting({measured("NVIDIA Graphics Device", sm, locked)}),
              text_of(test::must(parse_cards(profile))))
        << profile;
    EXPECT_EQ(card_setting({measured(name, sm, kHealthy)}), "none") << profile;
  }
  EXPECT_EQ(card_setting({measured("CMP 100-210", 70, kHealthy)}), "none");
}

TEST(Advice, AWrongResultRulesFfmaOutAtAnySpeed) {
  EXPECT_EQ(card_setting({{"", 70, kHealthy, 1}}), "sm_70:ffma:safe");
  EXPECT_EQ(card_setting({{"", 80, kReported[0].locked, 1}}), "sm_80:ffma+dp4a+imma+tf32:safe");
}

TEST(Advice, FfmaSlowerThanTheExactSequenceIsNotKept) {
  EXPECT_EQ(card_setting({measured("", 80, rates({1 / 128.0, 0.5}, {1, 1}))}), "sm_80:ffma:safe");
}

TEST(Advice, FfmaThatHoldsUpOtherWorkIsNotKept) {
  EXPECT_EQ(card_setting({measured("", 80, kReported[0].locked, false)}),
            "sm_80:ffma+dp4a+imma+tf32:safe");
}

TEST(Advice, ATensorRuleIsLeftOutWhereAHealthyCardMayRunTheSameCubin) {
  const Measurement locked = measured("", 80, kReported[0].locked);
  for (const unsigned sm : {80, 86}) {
    const std::vector rig = {measured("", sm, kHealthy), locked};
    EXPECT_EQ(card_setting(rig), "sm_80:ffma+dp4a:throttled");
    EXPECT_TRUE(contains(to_text(rig), "device 1 goes without imma and tf32")) << to_text(rig);
  }
  const std::vector apart = {measured("", 75, kHealthy), locked, locked};
  EXPECT_EQ(card_setting(apart), "sm_80:ffma+dp4a+imma+tf32:throttled");
  EXPECT_EQ(rules_left_out(apart), "");
  EXPECT_EQ(card_setting({measured("", 75, kReported[5].locked), measured("", 75, kHealthy)}),
            "none");
}

TEST(Advice, APoorMufuMattersOnlyWithTheRuleFfma) {
  for (const auto& [profile, sm, locked] : kReported) {
    Measurement card = measured("", sm, locked);
    card.mufu = kToleratedMufuErrors;
    EXPECT_TRUE(check_mufu({card})) << profile;
    card.mufu.reciprocal_root += 0.01;
    EXPECT_EQ(check_mufu({card}).has_value(), !advise(card)->rules.has(Rule::ffma)) << profile;
  }
}

TEST(Findings, NameEachDeviceAndOneSettingForTheRig) {
  const std::vector<Measurement> rig = {measured("CMP 50HX", 75, kReported[1].locked),
                                        measured("V100 \xff", 70, kHealthy),
                                        {"P100", 60},
                                        {"new", 120, kHealthy, 5, 0.5}};
  const std::string text = to_text(rig);
  for (const char* line :
       {"device 0: this card needs --rules ffma,dp4a --mode throttled, like cmp50hx\n",
        "device 1: this card needs nothing\n", "device 2: not measured", "5 WRONG",
        "but ffmafix cannot rewrite its code\n",
        "ffmafix run --card sm_75:ffma+dp4a:throttled\n"}) {
    EXPECT_TRUE(contains(text, line)) << line << " in\n" << text;
  }
  EXPECT_TRUE(contains(to_json(rig), R"("card": "sm_75:ffma+dp4a:throttled")"));
}

/// Runs a script with a cache of its own, and with defective_driver.cpp in place of NVIDIA's.
process::Finished with_defective_card(const std::string& script) {
  const test::TemporaryFolder folder;
  process::Command command = process::shell("set -e\n" + script);
  command.directory = folder.path();
  command.environment = {
      {"PATH", test::build_path("bin").string() + ':' + process::variable("PATH")},
      {"LD_LIBRARY_PATH", test::build_path("tests/defective_driver")},
      {"XDG_CACHE_HOME", folder / "cache"}};
  return test::run(command);
}

TEST(Probe, FindsOneWrongBitInAMillionResults) {
  const process::Finished finished = with_defective_card("ffmafix probe --json");
  EXPECT_EQ(finished.code, 0) << finished.err;
  EXPECT_TRUE(contains(finished.out, R"("ffma_wrong": 1,)")) << finished.out;
  EXPECT_TRUE(contains(finished.out, R"("mode": "safe")"));
  EXPECT_TRUE(contains(finished.out, R"("accurate": true)"));
}

TEST(Probe, FindsOnePoorReciprocalAndOffersNoSetting) {
  const process::Finished finished = with_defective_card(R"(
    export POOR_MUFU=1
    ffmafix probe
    ffmafix-nvcc --ffmafix-card=auto --ffmafix-nvcc=true --ffmafix-version)");
  EXPECT_NE(finished.code, 0);
  EXPECT_TRUE(contains(finished.out, "the MUFU of device 0 is too inaccurate")) << finished.out;
  EXPECT_FALSE(contains(finished.out, "To run")) << finished.out;
  EXPECT_TRUE(contains(finished.err, "the MUFU of device 0 is too inaccurate")) << finished.err;
}

TEST(Probe, SaysPlainlyThatThereIsNoCard) {
  const process::Finished finished = with_defective_card("CUDA_VISIBLE_DEVICES=-1 ffmafix probe");
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(contains(finished.err, "the NVIDIA driver offers no card")) << finished.err;
}

TEST(CardAuto, IsMeasuredOnceForTheJobsOfABuildAndAgainForOtherCards) {
  const process::Finished finished = with_defective_card(R"(
    ask() { ffmafix-nvcc --ffmafix-card=auto --ffmafix-nvcc=true --ffmafix-version; }
    ask & ask & wait
    CUDA_VISIBLE_DEVICES=0 ask)");
  EXPECT_EQ(test::count_of(finished.out, "--ffmafix-card=sm_70:ffma"), 3U) << finished.err;
  EXPECT_EQ(test::count_of(finished.err, "driver started"), 2U);
}

TEST(Kernels, EachTileHoldsItsRulesInstructionAndCanBeLowered) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
  const test::TemporaryFolder folder;
  const std::string cubin = folder / "tile.cubin";
  for (const auto& [rule, sm] : {std::pair(Rule::imma, 75U),
                                 {Rule::hmma, 75U},
                                 {Rule::imma, 86U},
                                 {Rule::hmma, 86U},
                                 {Rule::tf32, 86U}}) {
    test::must(
        test::output_of({.words = {toolkit.nvcc, "-arch=sm_" + std::to_string(sm), "-cubin", "-o",
                                   cubin, folder.write("tile.ptx", tile_ptx(rule, sm).value())}}));
    const Translation lowered = test::must(
        translate(as_bytes(test::read_text(cubin)), {.rules = {Rule::ffma, Rule::dp4a, rule}}));
    EXPECT_EQ(lowered.report.kernels.at(0).found[rule], kTileInstructions) << sm;
    EXPECT_EQ(lowered.report.kernels.at(0).left[rule], 0U) << sm;
  }
  EXPECT_FALSE(tile_ptx(Rule::tf32, 75));
}

TEST(Kernels, EachRepeatsOnlyItsOwnInstruction) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
  FFMAFIX_NEED(std::ignore, toolkit.tool("nvdisasm"));
  const test::TemporaryFolder folder;
  const std::string cubin = folder / "probe.cubin";
  test::must(test::output_of({.words = {toolkit.nvcc, "-arch=sm_80", "-cubin", "-o", cubin,
                                        folder.write("probe.ptx", kernels_ptx())}}));
  const std::string sass = test::must(test::disassemble(toolkit, as_bytes(test::read_text(cubin))));
  const auto count = [&](const std::string& kernel, std::string_view mnemonic) {
    return test::count_of(test::between(sass, ".text." + kernel + ":", ".section"), mnemonic);
  };
  EXPECT_EQ(count("rate_ffma", "FFMA"), kOperationsPerRound);
  EXPECT_EQ(count("rate_fmul_fadd", "FFMA"), 0U);
  EXPECT_EQ(count("rate_fmul_fadd", "FMUL"), kOperationsPerRound);
  EXPECT_EQ(count("rate_fmul_fadd", "FADD"), kOperationsPerRound);
  EXPECT_EQ(count("rate_dp4a", "IDP.4A"), kOperationsPerRound);
  EXPECT_EQ(count("rate_dp2a", "IDP.2A"), kOperationsPerRound);
  EXPECT_EQ(count(kMixedKernel, "FMUL"), kOperationsPerRound);
  EXPECT_EQ(count(kMixedKernel, "FFMA"), kOperationsPerRound / kPairsPerMixedFfma);
  EXPECT_EQ(count(kReciprocalKernel, "MUFU.RCP"), 1U);
  EXPECT_EQ(count(kReciprocalRootKernel, "MUFU.RSQ"), 1U);
  EXPECT_EQ(count(kCheckKernel, "FFMA"), 1U);
}

}  // namespace
}  // namespace ffmafix::probe
