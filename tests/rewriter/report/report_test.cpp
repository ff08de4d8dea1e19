#include <gtest/gtest.h>

#include "rewriter/report/audit_json.hpp"
#include "rewriter/report/rewrite_json.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

TEST(Report, HoldsAnyNameAsValidJson) {
  const KernelReport kernel{.name = "k\xff\"\n", .found = {{3}}, .sensitive = {{32, "residual"}}};
  const std::string json =
      to_json({.cubins = {{"größe.o", {"sm_80", Outcome::rewritten, {kernel}}}}});
  for (const char* part : {R"("version": 1,)", R"("file": "größe.o")", "\"k\uFFFD\\\"\\n\"",
                           R"("ffma_found": 3,)", R"("reason": "residual")"}) {
    EXPECT_TRUE(contains(json, part)) << part << " in " << json;
  }
}

TEST(Report, NamesTheTensorInstructionsThatNoRuleCovers) {
  const OtherTensorCounts counts{{"DMMA", 3}, {"sparse HMMA", 8}};
  const FileAudit file{"k.o", {{.kind = ImageKind::cubin, .kernels = {{"k", {}, counts}}}}};
  for (const std::string& json :
       {to_json(std::vector{file}),
        to_json({.cubins = {{"k.o", {.kernels = {{.other_tensor = counts}}}}}})}) {
    EXPECT_TRUE(contains(json, R"("sparse HMMA": 8)")) << json;
  }
  EXPECT_FALSE(file.images[0].is_finding({Rule::hmma}));
  EXPECT_EQ(clause_on(counts), "; no rule covers 3 DMMA and 8 sparse HMMA");
}

TEST(Report, CountsEachRuleUnderItsOwnName) {
  for (const RuleRow& row : all_rules()) {
    KernelReport kernel;
    kernel.found[row.rule] = 7;
    kernel.left[row.rule] = 5;
    const std::string report = to_json({.cubins = {{"k.o", {.kernels = {kernel}}}}});
    const std::string key = '"' + std::string(row.name);
    EXPECT_TRUE(contains(report, key + "_found\": 7,")) << report;
    EXPECT_TRUE(contains(report, key + "_left\": 5,")) << report;

    FileAudit file{"k.o", {{.kind = ImageKind::cubin, .kernels = {{"k", kernel.found}}}}};
    for (const RuleRow& asked : all_rules()) {
      file.images[0].rules = {asked.rule};
      const std::string audit = to_json(std::vector{file});
      EXPECT_TRUE(contains(audit, key + "\": 7,")) << audit;
      EXPECT_EQ(contains(audit, R"("clean": false)"), asked.rule == row.rule) << audit;
    }
  }
}

}  // namespace
}  // namespace ffmafix
