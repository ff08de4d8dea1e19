#include "tests/support/compile.hpp"
#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

/// The original has ordinary FFMAs and the sensitive ones of `sinf`.
class Verify : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    if (IsSkipped() || HasFailure()) return;
    Source source = fault_source("sin_param");
    // In the slow path of a division `throttled` keeps FFMAs.
    source.text += "__global__ void divide(float* p) { p[0] = p[1] / p[2]; }\n";
    folder.write("stock", as_text(must(compile_cubin(toolkit, source, {"sm_80"}))));
    for (const char* mode : {"split", "safe", "exact", "throttled"})
      ASSERT_EQ(ffmafix({"rewrite", "--mode", mode, "stock", "-o", mode}).code, 0);
  }

  /// The modes whose promise the file keeps.
  std::string modes_kept_by(const std::string& file) const {
    std::string kept;
    for (const std::string mode : {"split", "throttled", "safe", "exact"}) {
      const int code = ffmafix({"verify", "--mode", mode, "stock", file}).code;
      EXPECT_LE(code, 1);
      if (code == 0) kept += kept.empty() ? mode : " " + mode;
    }
    return kept;
  }
};

TEST_F(Verify, HoldsARewriteToTheModeThatIsNamed) {
  EXPECT_EQ(modes_kept_by("split"), "split");
  EXPECT_EQ(modes_kept_by("safe"), "split throttled safe");
  EXPECT_EQ(modes_kept_by("exact"), "split throttled safe exact");
  EXPECT_EQ(modes_kept_by("throttled"), "throttled");
  EXPECT_EQ(modes_kept_by("stock"), "throttled");
  EXPECT_THAT(
      ffmafix({"verify", "--mode", "safe", "stock", "split"}).err,
      testing::ContainsRegex("\\+0x.*rounds twice, where the mode keeps the bits of `FFMA"));
  EXPECT_EQ(ffmafix({"verify", "--mode", "fast", "stock", "split"}).code, 2);
}

TEST_F(Verify, ClaimsNoMoreThanItFoundWithoutAMode) {
  EXPECT_THAT(shell("FFMAFIX_MODE=exact ffmafix verify stock split"),
              testing::StartsWith("split differs from stock only in its split FFMAs"));
  folder.write("k.cu",
               "extern \"C\" __global__ void k(float* p) { p[0] = fmaf(p[1], p[2], p[3]); }");
  EXPECT_THAT(
      shell("nvcc -cubin -arch=sm_80 k.cu && ffmafix rewrite --mode exact k.cubin -o out && "
            "ffmafix verify k.cubin out"),
      testing::StartsWith("out does what k.cubin does"));
}

}  // namespace
}  // namespace ffmafix::test
