#include "rewriter/policy/settings.hpp"

#include <gtest/gtest.h>

#include "rewriter/policy/kernel_patterns.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

/// What the settings do to a cubin for `sm`: "ffma+dp4a safe", "pass" or "refuse".
std::string effect(const Settings& settings, unsigned sm) {
  const Policy policy = resolve_policy(settings).value();
  const Treatment treatment = treatment_of(policy, sm);
  if (treatment != Treatment::rewrite) return treatment == Treatment::pass ? "pass" : "refuse";
  const CubinPolicy narrowed = for_architecture(policy, sm);
  return join(names_of(narrowed.rules), "+") + ' ' + std::string(name_of(narrowed.mode));
}

TEST(TensorRules, ThatChangeBitsAreDroppedFromAnExactCardAndRefusedByName) {
  Settings settings{{"card", {"sm_75:imma+hmma+tf32:throttled"}}};
  EXPECT_EQ(effect(settings, 75), "imma+hmma+tf32 throttled");
  EXPECT_FALSE(note_on_dropped_rules(*resolve_policy(settings)));
  settings["mode"] = {"exact"};
  EXPECT_EQ(effect(settings, 75), "imma exact");
  EXPECT_TRUE(contains(note_on_dropped_rules(*resolve_policy(settings))->cause, "hmma and tf32"));
  EXPECT_TRUE(resolve_policy({{"mode", {"exact"}}, {"rules", {"ffma,imma"}}}));
  for (const char* rule : {"hmma", "tf32"}) {
    const Result<Policy> refused = resolve_policy({{"mode", {"exact"}}, {"rules", {rule}}});
    ASSERT_FALSE(refused);
    EXPECT_TRUE(contains(refused.error().cause, rule));
  }
}

TEST(Settings, ByDefaultFfmaGoesSafelyAndOtherArchitecturesPass) {
  EXPECT_EQ(effect({}, 70), "ffma safe");
  EXPECT_EQ(effect({}, 120), "pass");
  EXPECT_EQ(effect({{"strict", {"1"}}}, 120), "refuse");
  EXPECT_EQ(effect({{"strict", {"Off"}}}, 120), "pass");
  EXPECT_EQ(effect({{"strict", {"1"}}, {"allow-arch", {"sm_52", "sm_100a, sm_120"}}}, 120), "pass");
  EXPECT_EQ(effect({{"allow-arch", {"all"}}}, 80), "ffma safe");
}

TEST(Settings, ACardTouchesOnlyCodeThatItCanRun) {
  EXPECT_EQ(effect({{"card", {"cmp170hx"}}}, 80), "ffma+dp4a+imma+tf32 throttled");
  EXPECT_EQ(effect({{"card", {"cmp170hx"}}}, 86), "pass");
  EXPECT_EQ(effect({{"card", {"cmp90hx"}}}, 80), "dp4a+imma throttled");
  EXPECT_EQ(effect({{"card", {"cmp90hx"}}}, 120), "pass");
  EXPECT_EQ(effect({{"card", {"none"}}}, 80), "pass");
}

TEST(Settings, ACardIsKnownAsItsOwnersWriteIt) {
  for (const char* name : {"CMP170HX", "170hx", "170HX", "CMP 170HX", " cmp-170hx\r", "cmp_170hx",
                           "NVIDIA CMP 170HX", "CMP\u00a0170HX"}) {
    EXPECT_EQ(effect({{"card", {name}}}, 80), "ffma+dp4a+imma+tf32 throttled") << name;
  }
  EXPECT_EQ(effect({{"card", {"70HX"}}}, 86), "dp4a throttled");
  for (const char* name : {"170", "hx", "0hx", "cmp", "170hx 50hx"}) {
    EXPECT_FALSE(resolve_policy({{"card", {name}}})) << name;
  }
}

TEST(Settings, NoDesktopCardRunsACubinForTegra) {
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}}, 72), "pass");
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}}, 70), "ffma+dp4a throttled");
  EXPECT_EQ(effect({{"card", {"sm_89:ffma:safe"}}}, 87), "pass");
  EXPECT_EQ(effect({{"card", {"sm_89:ffma:safe"}}}, 88), "pass");
}

TEST(Settings, AnExplicitModeOrRuleWinsOverTheCard) {
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}, {"mode", {"split", "exact"}}}, 75), "ffma+dp4a exact");
  EXPECT_EQ(effect({{"card", {"cmp50hx"}}, {"rules", {"ffma"}}}, 75), "ffma throttled");
}

TEST(Settings, InAMixedRigEachCubinServesTheCardsThatRunIt) {
  const Settings rig = {{"card", {"cmp90hx,cmp170hx,cmp50hx,sm_75:ffma:safe"}}};
  EXPECT_EQ(effect(rig, 86), "dp4a+imma throttled");
  EXPECT_EQ(effect(rig, 80), "ffma+dp4a+imma+tf32 throttled");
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

/// Symbols as nvcc makes them, under a letter each.
constexpr std::pair<char, const char*> kSymbols[] = {
    {'a', "a"},
    {'b', "_Z1bPf"},
    {'d', "_Z1bPd"},
    {'g', "_ZN2ns4gemmIfLi4EEEvPT_PKf"},
    {'h', "_ZN2ns4gemmI6__halfLi8EEEvPT_PKf"},
    {'i', "_ZN2ns2v13inlEv"},
    {'t', "_ZN2ns2tbILj4ELb1EhLln3ELc97EEEvPT1_jym"},
    {'e', "_ZN2ns2enILNS_1EE1ELNS_1FE1ENS_1WINS3_IiEEEEEEvPfPFviE"},
    {'f', "_Z2eiIfENSt9enable_ifIXeqstT_Li4EEvE4typeEPS1_"},
    {'l', "_Z3lamIZ2govEUlvE_EvT_"},
    {'n', "_ZN36_GLOBAL__N__00805a9c_4_n_cu_8427e0cc4anonEPf"},
    {'s', "__nv_static_25__00805a9c_4_n_cu_8427e0cc__Z4statPf"},
    {'p', "_ZN34_INTERNAL_00805a9c_4_n_cu_8427e0cc2sfEf"}};

/// The letters of the symbols that `--exact` selects. They must be the same through its variable.
std::string selected(std::vector<std::string> values) {
  const Settings settings = {{"exact", std::move(values)}};
  const std::vector<std::string> patterns = resolve_policy(settings)->exact_kernels;
  const Option option{.name = "exact", .repeatable = true};
  EXPECT_EQ(resolve_policy({{"exact", {text_of(settings, option)}}})->exact_kernels, patterns);
  std::string letters;
  for (const auto& [letter, symbol] : kSymbols) {
    if (KernelPatterns(patterns).matches(symbol)) letters += letter;
  }
  return letters;
}

TEST(ExactKernels, MatchAsPeopleAndToolsWriteThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"a, b", "abd"},
      {" a  inl ", "ai"},
      {"a;inl\r\nstat\r\n", "ais"},
      {"gemm", "gh"},
      {"::NS::Gemm", "gh"},
      {"ns::inl", "i"},
      {"ns::gemm<float, 4>", "g"},
      {"gemm <float,4>, a", "ag"},
      {"gemm<half>", "h"},
      {"gemm<*, 8>", "h"},
      {"\"gemm<float, 4>\"", "g"},
      {"tb<4, true, uint8_t, -3, 97>", "t"},
      {"en<1, 1, W<W<int>>>", "e"},
      {"b(float*)", "b"},
      {"__global__ void b(double *__restrict__ p)", "d"},
      {"extern \"C\" __global__ void a(float* p, int n)", "a"},
      {"anon, stat, sf, ei, lam", "flnsp"},
      {"(anonymous namespace)::*", "n"},
      // c++filt
      {"void ns::gemm<float, 4>(float*, float const*)", "g"},
      {"void ns::tb<4u, true, unsigned char, -3l, (char)97>(unsigned char*, unsigned int, "
       "unsigned long long, unsigned long)",
       "t"},
      {"void ns::en<(ns::E)1, (ns::F)1, ns::W<ns::W<int> > >(float*, void (*)(int))", "e"},
      {"std::enable_if<(sizeof (float))==(4), void>::type ei<float>(float*)", "f"},
      {"void lam<go()::{lambda()#1}>(go()::{lambda()#1})", "l"},
      {"(anonymous namespace)::anon(float*)", "n"},
      // cu++filt and Nsight
      {"void ns::gemm<float, (int)4>(T1 *, const float *)", "g"},
      {"void tb<(unsigned int)4, (bool)1, unsigned char, (long)-3, (char)97>(T3 *, unsigned int, "
       "unsigned long long, unsigned long)",
       "t"},
      {"<unnamed>::anon(float *), unnamed>::anon", "n"},
      // nvdisasm
      {".text._Z1bPf:", "b"},
      {"_Z4statPf", "s"},
      // Near misses
      {"gem, other::gemm, gemm<float, 8>, gemm<double>, b(int), b(float*, int), ns", ""}};
  for (const auto& [pattern, letters] : cases) EXPECT_EQ(selected({pattern}), letters) << pattern;
}

TEST(ExactKernels, MatchAsInTheFirstRelease) {
  EXPECT_EQ(selected({"ns::gemm<float? 4>"}), "g");
  EXPECT_EQ(selected({"ns::gemm<float*,a"}), "ag");
  EXPECT_EQ(selected({"ns::gemm<float*", "*97>"}), "gt");
  EXPECT_EQ(selected({"*unsigned char*"}), "t");
  EXPECT_EQ(selected({"_Z1bP[a-e]"}), "d");
  EXPECT_EQ(selected({"ns::*"}), "ghite");
}

TEST(ExactKernels, EachNameThatMatchesNothingIsTold) {
  const KernelPatterns patterns(split_patterns("a typo, void b(float*), gemm<int, 4>"));
  EXPECT_EQ(join(patterns.unmatched({"a", "_Z1bPf", kSymbols[3].second}), "|"),
            "typo|gemm<int, 4>");
}

}  // namespace
}  // namespace ffmafix
