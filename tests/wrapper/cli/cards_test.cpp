// Which code each card gets from a file that was built for many.

#include <fmt/core.h>

#include "rewriter/container/images.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "tests/support/text.hpp"
#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ManyCards : public Program {
 protected:
  void make(const FatbinRecipe& recipe) const {
    folder.write("in", as_text(sample_fatbin(toolkit, recipe)));
  }

  /// The images of `out` as cuobjdump lists them, with a star for each cubin that holds FFMA.
  std::string images() const {
    return shell(R"(cuobjdump -sass -ptx out | awk '
      /^Fatbin/ { printf "%s", item; kind = $2 == "ptx" ? "compute" : "sm" }
      /^arch = / { sub("sm", kind, $3); item = " " $3 }
      / FFMA/ && item !~ /\*/ { item = item "*" }
      END { printf "%s", item }' | cut -c2- | tr -d '\n')");
  }

  /// Runs a command without any ptxas, and with the stand-in driver if there is a file `devices`.
  process::Finished without_ptxas(std::vector<std::string> words) const {
    words.insert(words.begin(), build_path("bin/ffmafix"));
    return run({words,
                {{"PATH", "/none"},
                 {"CUDA_HOME", ""},
                 {"CUDA_PATH", ""},
                 {"FFMAFIX_NVCC", ""},
                 {"CUDA_VISIBLE_DEVICES", ""},
                 {"LD_LIBRARY_PATH", std::filesystem::exists(folder / "devices")
                                         ? build_path("tests/stand-in").string()
                                         : ""}},
                folder.path()});
  }
};

TEST_F(ManyCards, CodeThatNoSupportedCardRunsPassesWithOneNoteUnlessStrict) {
  make({.cubins = {80, 87, 120}});
  const auto finished = ffmafix({"rewrite", "in", "-o", "out"});
  EXPECT_EQ(finished.code, 0);
  EXPECT_EQ(count_of(finished.err, "ffmafix: "), 1);
  EXPECT_THAT(finished.err, HasSubstr("note: code for sm_87 and sm_120 passes as it is"));
  EXPECT_EQ(images(), "sm_80 sm_87* sm_120*");
  EXPECT_EQ(ffmafix({"audit", "out"}).code, 0);
  EXPECT_EQ(ffmafix({"audit", "out", "--strict"}).code, 1);
  const auto strict = ffmafix({"rewrite", "in", "-o", "no", "--strict"});
  EXPECT_EQ(strict.code, 2);
  EXPECT_THAT(strict.err, HasSubstr("--allow-arch sm_87,sm_120"));
  const auto allowed = ffmafix({"rewrite", "in", "-o", "out", "--strict", "--allow-arch", "all"});
  EXPECT_EQ(allowed.code, 0);
  EXPECT_THAT(allowed.err, Not(HasSubstr("ffmafix: ")));
}

TEST_F(ManyCards, EachCardThatNeededThePtxGetsACubinOrIsNamed) {
  for (const char* compression : {"none", "speed", "size"}) {
    make({.cubins = {86, 120}, .ptx = 80, .compression = compression});
    const auto finished = ffmafix({"rewrite", "in", "-o", "out"});
    EXPECT_EQ(finished.code, 0);
    EXPECT_EQ(images(), "sm_86 sm_120* sm_80 sm_90");
    EXPECT_THAT(finished.err, HasSubstr("cards of sm_100 and sm_103, and later ones, needed"));
  }
  EXPECT_EQ(ffmafix({"audit", "out"}).code, 0);
  EXPECT_THAT(shell("ffmafix verify in out"), HasSubstr("not checked: 2 cubins compiled from PTX"));
  shell("ffmafix disasm in --diff out --arch sm_86; ffmafix rewrite out -o again; cmp out again");
}

TEST_F(ManyCards, ANamedCardGetsItsPtxCompiledAndAllElseStays) {
  make({.cubins = {86, 120}, .ptx = 80});
  EXPECT_EQ(ffmafix({"audit", "in", "--card", "cmp170hx"}).code, 1);
  EXPECT_EQ(ffmafix({"rewrite", "in", "-o", "out", "--card", "cmp170hx"}).code, 0);
  EXPECT_EQ(images(), "sm_86* sm_120* sm_80 compute_80");
  EXPECT_EQ(ffmafix({"audit", "out", "--card", "cmp170hx"}).code, 0);
  shell("ffmafix rewrite k.cubin -o expected --card cmp170hx");
  shell(
      "cuobjdump -sass expected | grep '/\\*0' >a; cuobjdump -sass -arch sm_80 out | grep '/\\*0' "
      ">b;"
      "cmp a b; ffmafix rewrite out -o again --card cmp170hx; cmp out again");
}

TEST_F(ManyCards, ANewCubinNeverTakesACardFromItsOwnPtx) {
  folder.write("75.ptx", sample_ptx(toolkit, 75));
  folder.write("80.ptx", sample_ptx(toolkit, 80));
  shell(
      "sed 's/sm_80/sm_89/' 80.ptx >89.ptx; fatbinary -64 --create=in "
      "--image3=kind=ptx,sm=75,file=75.ptx --image3=kind=ptx,sm=89,file=89.ptx");
  EXPECT_EQ(ffmafix({"rewrite", "in", "-o", "out", "--card", "cmp170hx"}).code, 0);
  EXPECT_EQ(images(), "sm_80 compute_75 sm_89* compute_89");
}

TEST_F(ManyCards, OnlyTheCubinThatANamedCardPicksIsRewritten) {
  make({.cubins = {75}, .ptx = 75});
  EXPECT_EQ(ffmafix({"rewrite", "in", "-o", "out", "--card", "cmp50hx"}).code, 0);
  EXPECT_EQ(images(), "sm_75 compute_75");
  make({.cubins = {80, 86}});
  EXPECT_EQ(ffmafix({"rewrite", "in", "-o", "out", "--card", "cmp90hx", "--rules", "ffma"}).code,
            0);
  EXPECT_EQ(images(), "sm_80* sm_86");
  EXPECT_TRUE(cubins_by_cuobjdump(toolkit, must(read_file(folder / "out"))).at(0) ==
              sample_cubin(toolkit, 80));
  EXPECT_EQ(ffmafix({"audit", "out", "--card", "cmp90hx", "--rules", "ffma"}).code, 0);
}

TEST_F(ManyCards, WithoutPtxasTheDriverCompilesAndWithoutEitherThePtxStays) {
  make({.ptx = 80});
  const std::vector<std::string> words = {"rewrite", "in", "-o", "out", "--card", "cmp170hx"};
  const auto neither = without_ptxas(words);
  EXPECT_EQ(neither.code, 1);
  EXPECT_THAT(neither.err, HasSubstr("the PTX stays: there is no ptxas for sm_80, and no driver"));
  shell("cmp in out");
  make({.cubins = {80}, .ptx = 80});
  EXPECT_EQ(without_ptxas({"rewrite", "in", "-o", "out"}).code, 1);
  EXPECT_EQ(images(), "sm_80 compute_80");

  if (!std::filesystem::exists(build_path("tests/stand-in"))) GTEST_SKIP() << "no stand-in driver";
  make({.ptx = 80});
  shell("echo 80 >devices; cp k.cubin sm_80.linked");
  EXPECT_EQ(without_ptxas(words).code, 0);
  EXPECT_EQ(images(), "sm_80 compute_80");
  EXPECT_THAT(read_text(folder / "link-input"), HasSubstr(".entry sample"));
}

TEST_F(ManyCards, PtxIsCompiledWithItsOwnOptionsButNoneThatNamesAFile) {
  make({.ptx = 80, .options = {"--cmdline=-v -O 0 --fmad false"}});
  EXPECT_EQ(ffmafix({"rewrite", "in", "-o", "out", "--card", "cmp170hx", "--report", "r"}).code, 0);
  folder.write("k.ptx", sample_ptx(toolkit, 80));
  shell("ptxas -arch=sm_80 -O0 k.ptx -o o0; ffmafix rewrite o0 -o o0 --card cmp170hx --report s");
  EXPECT_EQ(shell("grep code_bytes r"), shell("grep code_bytes s"));

  make({.ptx = 80, .options = {"--cmdline=-o victim"}});
  const auto finished = ffmafix({"rewrite", "in", "-o", "out"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.err, HasSubstr("asks for the option -o of ptxas"));
  shell("cmp in out && test ! -e victim");
}

TEST_F(ManyCards, AFileWithoutCodeForTheCardIsNotCalledClean) {
  make({.cubins = {80}, .ptx = 80});
  for (const char* file : {"in", "k.cubin"}) {
    EXPECT_THAT(
        ffmafix({"audit", file, "--card", "cmp50hx"}).out,
        StartsWith("there is no code for these cards\n  cmp50hx (sm_75): there is no code"));
    EXPECT_THAT(ffmafix({"rewrite", file, "-o", "out", "--card", "cmp50hx,cmp170hx"}).err,
                HasSubstr("it has no code for sm_75\n"));
  }
}

TEST_F(ManyCards, FfmasThatAreKeptOnPurposeAreFindingsOnlyInAnotherMode) {
  folder.write("k.cu",
               "__global__ void a(float* p) { p[0] = p[1] / p[2] + p[3] * p[4]; }\n"
               "__global__ void b(float* p) { p[0] = p[1] / p[2]; }");
  shell("nvcc -arch=sm_75 -cubin k.cu -o in; ffmafix rewrite in -o out --card cmp50hx");
  const auto kept = count_of(shell("cuobjdump -sass out"), " FFMA");
  ASSERT_GT(kept, 0);
  const auto audited = ffmafix({"audit", "out", "--card", "CMP 50HX"});
  EXPECT_EQ(audited.code, 0);
  EXPECT_THAT(audited.out,
              StartsWith(fmt::format("clean\n  cmp50hx (sm_75): clean; {} FFMA are kept on purpose",
                                     kept)));
  EXPECT_EQ(ffmafix({"audit", "out", "--card", "50hx", "--mode", "safe"}).code, 1);
  EXPECT_EQ(ffmafix({"audit", "in", "--card", "cmp50hx"}).code, 1);
}

TEST_F(ManyCards, AuditOpensWithTheVerdictsAndTheTenHeaviestKernels) {
  folder.write("k.cu", R"(
    namespace ns { template <int n> __global__ void chain(float* p) {
      float x = p[0];
      for (int i = 1; i <= n; ++i) x = x * p[i] + 1;
      p[0] = x;
    } }
    template <int n> void use() { ns::chain<n><<<1, 1>>>(nullptr); if constexpr (n > 1) use<n - 1>(); }
    template void use<12>();)");
  shell("nvcc -std=c++17 -arch=sm_80 -cubin k.cu -o in");
  const std::string text = ffmafix({"audit", "in"}).out;
  EXPECT_THAT(text, StartsWith("not clean\n"
                               "  sm_70, sm_75, sm_90: there is no code for it\n"
                               "  sm_80, sm_86, sm_89: not clean: 78 FFMA\n"));
  EXPECT_THAT(words_of(text, "\n").at(4), testing::MatchesRegex(" +12 [ 0]+ ns::chain<12>"));
  EXPECT_EQ(count_of(text, "ns::chain"), 10);
  EXPECT_THAT(text, AllOf(HasSubstr("and 2 more"), Not(HasSubstr("chain<2>"))));
  EXPECT_THAT(ffmafix({"audit", "in", "--all"}).out, HasSubstr("void ns::chain<1>(float*)\n"));
}

}  // namespace
}  // namespace ffmafix::test
