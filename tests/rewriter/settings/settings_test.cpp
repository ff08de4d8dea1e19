#include "rewriter/settings.hpp"

#include <gtest/gtest.h>

#include "rewriter/report.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

/// What the settings do to a cubin for `sm`: "ffma+dp4a safe", "pass" or "refuse".
std::string effect(const Settings& settings, unsigned sm) {
  const Policy policy = resolve_policy(settings).value();
  const Treatment treatment = treatment_of(policy, sm);
  if (treatment != Treatment::rewrite) return treatment == Treatment::pass ? "pass" : "refuse";
  const Policy narrowed = for_architecture(policy, sm);
  return join(names_of(narrowed.rules), "+") + ' ' + std::string(name_of(narrowed.mode));
}

TEST(Settings, ByDefaultFfmaGoesSafelyAndOtherArchitecturesAreRefused) {
  EXPECT_EQ(effect({}, 70), "ffma safe");
  EXPECT_EQ(effect({}, 120), "refuse");
  EXPECT_EQ(effect({{"allow-arch", {"sm_52", "sm_100a, sm_120"}}}, 120), "pass");
  EXPECT_EQ(effect({{"allow-arch", {"all"}}}, 80), "ffma safe");
}

TEST(Settings, ACardTouchesOnlyCodeThatItCanRun) {
  EXPECT_EQ(effect({{"card", {"cmp170hx"}}}, 80), "ffma+dp4a throttled");
  EXPECT_EQ(effect({{"card", {"cmp170hx"}}}, 86), "pass");
  EXPECT_EQ(effect({{"card", {"cmp90hx"}}}, 80), "dp4a throttled");
  EXPECT_EQ(effect({{"card", {"cmp90hx"}}}, 120), "pass");
  EXPECT_EQ(effect({{"card", {"none"}}}, 80), "pass");
}

TEST(Settings, AnExplicitModeOrRuleWinsOverTheCard) {
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}, {"mode", {"split", "exact"}}}, 75), "ffma+dp4a exact");
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}, {"rules", {"ffma"}}}, 75), "ffma throttled");
}

TEST(Settings, InAMixedRigEachCubinServesTheCardsThatRunIt) {
  const Settings rig = {{"card", {"cmp90hx,cmp170hx,cmp50hx,sm_75:ffma:safe"}}};
  EXPECT_EQ(effect(rig, 86), "dp4a throttled");
  EXPECT_EQ(effect(rig, 80), "ffma+dp4a throttled");
  EXPECT_EQ(effect(rig, 75), "ffma+dp4a safe") << "one of the two may not see an FFMA";
  EXPECT_NE(fingerprint(*resolve_policy({{"card", {"cmp90hx,cmp50hx"}}})),
            fingerprint(*resolve_policy({{"card", {"sm_86:ffma+dp4a:throttled,cmp50hx"}}})));
}

TEST(Settings, AMistakeIsNamed) {
  const std::array<const char*, 3> cases[] = {
      {"mode", "Safe", "unknown mode 'Safe'"},
      {"rules", "ffma,", "unknown rule ''"},
      {"card", "cmp170hx,v100", "unknown card 'v100'"},
      {"card", "sm_120:ffma:safe", "sm_120 is not supported"},
      {"allow-arch", "120", "unknown architecture '120'"},
      {"allow-arch", "sm_9x", "unknown architecture"}};
  for (const auto& [name, value, cause] : cases) {
    const Result<Policy> policy = resolve_policy({{name, {value}}});
    ASSERT_FALSE(policy) << value;
    EXPECT_TRUE(policy.error().cause.starts_with(cause)) << policy.error().cause;
  }
}

TEST(Report, HoldsAnyNameAsValidJson) {
  const KernelReport kernel{.name = "k\xff\"\n", .ffma_found = 3, .sensitive = {{32, "residual"}}};
  const std::string json =
      to_json({.cubins = {{"größe.o", {"sm_80", Outcome::rewritten, {kernel}}}}});
  for (const char* part : {R"("version": 1,)", R"("file": "größe.o")", "\"k\uFFFD\\\"\\n\"",
                           R"("ffma_found": 3,)", R"("reason": "residual")"}) {
    EXPECT_TRUE(contains(json, part)) << part << " in " << json;
  }
}

}  // namespace
}  // namespace ffmafix
