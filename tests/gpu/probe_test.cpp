#include "rewriter/support/text.hpp"
#include "tests/gpu/gpu_fixture.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"

namespace ffmafix::test {
namespace {

TEST(Probe, SaysThatAnH100NeedsNothing) {
  FFMAFIX_SKIP_WITHOUT_GPU();
  if (*gpu_target() != "sm_90") GTEST_SKIP() << "only an sm_90 card is known to be healthy";
  const TemporaryFolder cache;
  const auto probe = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {build_path("bin/ffmafix"), "probe"});
    return must(output_of({.words = words, .environment = {{"XDG_CACHE_HOME", cache.path()}}}));
  };
  const std::string findings = probe({}), json = probe({"--json"});
  EXPECT_TRUE(contains(json, R"("accurate": true)")) << json;
  EXPECT_TRUE(contains(findings, "device 0: this card needs nothing\n")) << findings;
}

}  // namespace
}  // namespace ffmafix::test
