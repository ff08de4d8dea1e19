#include "tests/support/command.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

class Emulate : public testing::Test {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
    const Source source{"axpy",
                        R"(extern "C" __global__ void axpy(float a, const float* x, float* y) {
      y[threadIdx.x] += a * x[threadIdx.x];
    })"};
    folder_.write("stock.cubin", as_text(must(compile_cubin(toolkit, source, {"sm_80"}))));
    folder_.write("unfused.cubin",
                  as_text(must(compile_cubin(toolkit, source, {"sm_80", {"-fmad=false"}}))));
    write_launch(2);
  }

  void write_launch(int threads) const {
    folder_.write("my launch.json", R"({"kernel": "axpy", "grid": 1, "block": )" +
                                        std::to_string(threads) +
                                        R"(, "arguments": [{"type": "f32", "value": 0.1},
        {"name": "x", "type": "f32", "values": [10, 20]},
        {"name": "y", "type": "f32", "values": [-1, 1]}]})");
  }

  process::Finished emulate(const std::string& file, std::vector<std::string> options = {}) const {
    options.insert(options.begin(), {build_path("bin/ffmafix"), "emulate", file, "my launch.json"});
    return run({.words = options, .directory = folder_.path()});
  }

  TemporaryFolder folder_;
};

TEST_F(Emulate, PrintsAndWritesTheResults) {
  const auto finished = emulate("stock.cubin", {"-o", "out.json"});
  EXPECT_EQ(finished.code, 0) << finished.err;
  EXPECT_TRUE(finished.out.ends_with(", 2 FFMA, 0 hazards\n  y = 1.4901161e-08 3\n"))
      << finished.out;
  EXPECT_PRED2(contains, read_text(folder_ / "out.json"), "[1.4901161e-08, 3]");
}

TEST_F(Emulate, ADefectFailsOnlyCodeWithFfma) {
  const auto stock = emulate("stock.cubin", {"--defect"});
  EXPECT_EQ(stock.code, 1);
  EXPECT_PRED2(contains, stock.out, "WRONG: 2 of the 2 values in y");
  EXPECT_EQ(emulate("unfused.cubin", {"--defect"}).code, 0);
}

TEST_F(Emulate, ComparesWithAnotherFile) {
  EXPECT_EQ(emulate("unfused.cubin", {"--against", "stock.cubin"}).code, 1);
  EXPECT_EQ(emulate("unfused.cubin", {"--against", "stock.cubin", "--tolerance", "1"}).code, 0);
  EXPECT_EQ(emulate("unfused.cubin", {"--against", "stock.cubin", "--tolerance", "x"}).code, 2);
}

TEST_F(Emulate, ExplainsBadInputAndWritesNothing) {
  EXPECT_PRED2(contains, emulate("stock.cubin", {"--arch", "sm_75"}).err, "axpy (sm_80)");
  write_launch(3);
  const auto finished = emulate("stock.cubin", {"-o", "out.json"});
  EXPECT_EQ(finished.code, 2);
  EXPECT_PRED2(contains, finished.err, "thread 2 of block (0, 0, 0) accesses 4 bytes at offset 8");
  EXPECT_FALSE(exists(folder_ / "out.json"));
}

}  // namespace
}  // namespace ffmafix::test
