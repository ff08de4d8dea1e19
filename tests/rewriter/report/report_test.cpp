#include <gtest/gtest.h>

#include "rewriter/report/rewrite_json.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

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
