#include <gtest/gtest.h>

#include "rewriter/support/text.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

#define EXPECT_SAYS(text, part) EXPECT_PRED2(contains, text, part)

/// Runs `ffmafix` in a folder with a cubin of several kernels, and its rewrite.
class Inspection : public testing::Test {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(toolkit_, default_toolkit());
    original_ = must(compile_cubin(toolkit_, shared_kernel("multi_kernel"), {"sm_80"}));
    folder_.write("old.cubin", as_text(original_));
    folder_.write("new.cubin", as_text(rewritten(original_, Mode::split)));
  }

  process::Finished ffmafix(std::vector<std::string> words) const {
    words.insert(words.begin(), build_path("bin/ffmafix"));
    return run({.words = words, .directory = folder_.path()});
  }

  Toolkit toolkit_;
  TemporaryFolder folder_;
  Bytes original_;
};

TEST_F(Inspection, DisasmSelectsKernelsAndAddsColumnsOnRequest) {
  const process::Finished all = ffmafix({"disasm", "old.cubin"});
  EXPECT_EQ(all.code, 0);
  EXPECT_EQ(count_of(all.out, " FFMA"), count_ffma(original_));
  EXPECT_GT(count_of(all.out, ".text."), 1U);
  const process::Finished one =
      ffmafix({"disasm", "old.cubin", "--kernel", "multi_k*l", "--control", "--live"});
  EXPECT_EQ(count_of(one.out, ".text."), 1U);
  EXPECT_SAYS(one.out, "/*0000*/ [B------:R-:W-:");
  EXPECT_SAYS(one.out, " live: R");
  EXPECT_EQ(ffmafix({"disasm", "old.cubin", "--kernel", "absent"}).code, 2);
}

TEST_F(Inspection, DisasmNamesTheKernelThatDeviceCodeLaunches) {
  const std::filesystem::path ptx = folder_.write("k.ptx", R"(.version 8.0
    .target sm_80
    .address_size 64
    .global .u64 chosen;
    .entry child() { ret; }
    .entry parent() { .reg .u64 %a; mov.u64 %a, child; st.global.u64 [chosen], %a; ret; })");
  must(output_of({.words = {toolkit_.nvcc, "-arch=sm_80", "-rdc=true", "-cubin", ptx},
                  .directory = folder_.path()}));
  EXPECT_SAYS(ffmafix({"disasm", "k.cubin"}).out, ", 32@lo(fun@fdesc(child)) ;");
}

TEST_F(Inspection, DisasmMarksEachFfmaInADiffWithoutColourInAPipe) {
  const std::string text = ffmafix({"disasm", "old.cubin", "--diff", "new.cubin"}).out;
  const auto is_pair = [](const std::string& line) {
    return contains(line, "FFMA") && contains(between(line, " | /*", ";"), "FADD");
  };
  EXPECT_EQ(std::ranges::count_if(words_of(text, "\n"), is_pair), count_ffma(original_));
  EXPECT_EQ(count_of(text, "\x1b"), 0U);
}

TEST_F(Inspection, DisasmPrintsPtxAsItWasWritten) {
  const std::string ptx = must(compile_ptx(toolkit_, shared_kernel("multi_kernel"), {"sm_80"}));
  folder_.write("k.ptx", ptx);
  EXPECT_EQ(ffmafix({"disasm", "--ptx", "k.ptx"}).out, ptx);
  EXPECT_EQ(
      count_of(ffmafix({"disasm", "--ptx", "k.ptx", "--kernel", "multi_kernel"}).out, ".entry"),
      1U);
  EXPECT_SAYS(ffmafix({"disasm", "--ptx", "old.cubin"}).err, "old.cubin: it holds no PTX");
}

TEST_F(Inspection, DisasmNamesAnArchitectureThatItCannotRead) {
  folder_.write("orin.cubin",
                as_text(must(compile_cubin(toolkit_, shared_kernel("dot_product"), {"sm_87"}))));
  const process::Finished finished = ffmafix({"disasm", "orin.cubin"});
  EXPECT_EQ(finished.code, 2);
  EXPECT_SAYS(finished.err, "orin.cubin: sm_87 is not supported");
}

TEST_F(Inspection, VerifyTellsAFindingFromBadInput) {
  const process::Finished sound = ffmafix({"verify", "old.cubin", "new.cubin"});
  EXPECT_EQ(sound.code, 0);
  EXPECT_SAYS(sound.out, std::to_string(count_ffma(original_)) + " FFMA split");

  const auto negated = [](isa::Word word) {
    return isa::is_ffma(word) ? word ^ isa::Word{1} << 72 : word;
  };
  folder_.write("wrong.cubin", as_text(rewritten(with_each_word(original_, negated), Mode::split)));
  const process::Finished wrong = ffmafix({"verify", "old.cubin", "wrong.cubin"});
  EXPECT_EQ(wrong.code, 1);
  EXPECT_SAYS(wrong.err, "does not give the result of `FFMA");

  folder_.write("cut.cubin", as_text(original_).substr(0, 200));
  const process::Finished cut = ffmafix({"verify", "old.cubin", "cut.cubin"});
  EXPECT_EQ(cut.code, 2);
  EXPECT_SAYS(cut.err, "cut.cubin: ");
}

}  // namespace
}  // namespace ffmafix::test
