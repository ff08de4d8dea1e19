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
  const std::string findings = must(output_of({.words = {build_path("bin/ffmafix"), "probe"},
                                               .environment = {{"XDG_CACHE_HOME", cache.path()}}}));
  EXPECT_TRUE(contains(findings, "device 0: this card needs nothing\n")) << findings;
}

}  // namespace
}  // namespace ffmafix::test
