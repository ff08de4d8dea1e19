// What `ffmafix run` says on a terminal, which script(1) provides.
#include <csignal>

#include <fmt/core.h>

#include "rewriter/files/audit.hpp"
#include "tests/support/compile.hpp"
#include "tests/wrapper/preload/rig.hpp"

namespace ffmafix::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class OnATerminal : public Rig {
 protected:
  void SetUp() override {
    Rig::SetUp();
    if (IsSkipped()) return;
    environment["SHELL"] = "/bin/sh";
    environment["FFMAFIX"] = build_path("bin/ffmafix");
    environment["CLIENT"] = program("load_client");
  }

  /// `out` is the screen, which the file `screen` follows meanwhile.
  process::Finished type(const std::string& line) const {
    std::filesystem::create_directory(folder / "loaded");
    process::Finished finished =
        run({{"script", "-qefc", line, "screen"}, environment, folder.path(), "/dev/null"});
    std::erase(finished.out, '\r');
    return finished;
  }

  std::string screen_of(const std::string& options, const std::string& file) const {
    return type(fmt::format(R"("$FFMAFIX" run {} -- "$CLIENT" dlsym cuModuleLoad {})", options,
                            file))
        .out;
  }

  RuleCounts compile(const std::string& kernel) const {
    const Bytes cubin = must(compile_cubin(toolkit, shared_kernel(kernel), {"sm_80"}));
    return counts_in(folder.write(kernel, as_text(cubin)));
  }

  static RuleCounts counts_in(const std::filesystem::path& file) {
    return must(audit_file(file, {})).images.at(0).total();
  }
};

TEST_F(OnATerminal, ARunOpensWithItsCardsAndRulesAndEndsWithWhatItReplaced) {
  const RuleCounts found = compile("dot_product");
  EXPECT_EQ(
      screen_of("--card cmp170hx,cmp90hx", "dot_product"),
      fmt::format(
          "ffmafix: replacing FFMA, DP4A, IMMA and HMMA.TF32 in mode throttled on sm_80 cards; "
          "DP4A and IMMA on sm_86 cards\n0\n"
          "ffmafix: replaced {} FFMA and {} DP4A in 1 kernel\n",
          found[Rule::ffma], found[Rule::dp4a]));
  EXPECT_THAT(screen_of("--card cmp170hx,cmp90hx", "dot_product"),
              EndsWith("1 kernel, 1 of them from the cache\n"));
}

TEST_F(OnATerminal, TheSummaryNamesWhatIsStillSlowOnThisCardAndNothingElse) {
  const std::uint64_t dp4a = compile("dot_product")[Rule::dp4a];
  EXPECT_THAT(screen_of("--card cmp170hx --rules ffma", "dot_product"),
              EndsWith(fmt::format("still slow: {} DP4A, which --rules leaves out\n", dp4a)));
  EXPECT_THAT(screen_of("", "dot_product"),
              HasSubstr(fmt::format("left {} DP4A, which may be slow", dp4a)));
  EXPECT_THAT(screen_of("--card sm_80:dp4a:safe", "dot_product"), Not(HasSubstr("FFMA")));

  take_loaded();
  compile("div_sqrt");
  const std::string screen = screen_of("--card cmp170hx", "div_sqrt");
  const RuleCounts left = counts_in(folder.write("got", as_text(take_loaded().at(0))));
  EXPECT_THAT(screen, HasSubstr(fmt::format("still slow: {} FFMA, which", left[Rule::ffma])));
}

TEST_F(OnATerminal, TheSummarySaysWhyNothingWasReplaced) {
  folder.write("foreign", "neither a cubin nor PTX");
  EXPECT_THAT(type(R"("$FFMAFIX" run -- true)").out, HasSubstr("saw no CUDA code loaded"));
  EXPECT_THAT(screen_of("--card none", "k.cubin"), HasSubstr("cards that need no rewrite"));
  EXPECT_THAT(screen_of("", "foreign"), HasSubstr("1 load failed"));
  EXPECT_THAT(screen_of("--allow-unrewritten", "foreign"), HasSubstr("still slow: 1 load that"));
}

TEST_F(OnATerminal, QuietAndAReaderOfStandardErrorGetOnlyWarnings) {
  EXPECT_EQ(screen_of("--quiet", "k.cubin"), "0\n");
  EXPECT_EQ(screen_of("", "k.cubin 2>errors"), "0\n");
  EXPECT_EQ(read_text(folder / "errors"), "");
  folder.write("foreign", "neither a cubin nor PTX");
  EXPECT_THAT(screen_of("--quiet --allow-unrewritten", "foreign"), HasSubstr("warning: "));
}

TEST_F(OnATerminal, OneSummaryCoversEveryProcessAlsoAfterASignal) {
  folder.write("program", R"(echo "$_FFMAFIX_TALLY" >tally
    "$CLIENT" dlsym cuModuleLoad k.cubin 2>errors
    "$FFMAFIX" run -- "$CLIENT" dlsym cuModuleLoad k.cubin
    kill -TERM $$)");
  const process::Finished finished = type(R"(exec "$FFMAFIX" run --cache-size 0 -- sh program)");
  EXPECT_EQ(finished.code, 128 + SIGTERM);
  EXPECT_THAT(finished.out, EndsWith("need\n0\n0\nffmafix: replaced 128 FFMA in 2 kernels\n"));
  EXPECT_EQ(read_text(folder / "errors"), "");
  EXPECT_EQ(start({"sh", "-c", R"sh(file=$(cat tally) && [ "$file" ] && [ ! -e "$file" ])sh"}).code,
            0);
}

TEST_F(OnATerminal, TheExitStatusIsAsWithoutOne) {
  folder.write("foreign", "neither a cubin nor PTX");
  EXPECT_EQ(type(R"("$FFMAFIX" run -- sh -c 'exit 7')").code, 7);
  EXPECT_EQ(type(R"("$FFMAFIX" run -- "$CLIENT" dlsym cuModuleLoad foreign)").code, 1);
  const process::Finished missing = type(R"("$FFMAFIX" run -- ./missing)");
  EXPECT_EQ(missing.code, 2);
  EXPECT_THAT(missing.out, Not(HasSubstr("replac")));
}

TEST_F(OnATerminal, ALongCompileShowsProgress) {
  folder.write("linker-waits", "");
  EXPECT_THAT(type(R"(
    { timeout 60 sh -c 'until grep -q "s so [f]ar" screen; do sleep 0.1; done'; rm linker-waits; } &
    "$FFMAFIX" run -- "$CLIENT" dlsym cuModuleLoad k.cubin k.ptx)")
                  .out,
              HasSubstr("ffmafix: compiling and rewriting: 2 s so far, "));
}

}  // namespace
}  // namespace ffmafix::test
