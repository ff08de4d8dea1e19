#include "wrapper/nvcc/arguments.hpp"

#include <cstdlib>

#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "wrapper/nvcc/dependencies.hpp"
#include "wrapper/nvcc/link_inputs.hpp"
#include "wrapper/nvcc/options.hpp"

namespace ffmafix::nvcc {
namespace {

using Texts = std::vector<std::string>;

class ReadArguments : public testing::Test {
 protected:
  Arguments read(const Texts& words) { return test::must(read_arguments(words, folder_.path())); }
  std::string refusal(const Texts& words) {
    return describe(read_arguments(words, folder_.path()).error());
  }
  void TearDown() override {
    for (const char* name : {"NVCC_APPEND_FLAGS", "FFMAFIX_MODE", "FFMAFIX_STRICT"}) unsetenv(name);
  }

  test::TemporaryFolder folder_;
};

TEST_F(ReadArguments, TakesOursAndLeavesTheRestUntouched) {
  const Arguments arguments = read({"-DA=\"x y\"", "--ffmafix-mode=exact", "", "-c", "a b.cu"});
  EXPECT_EQ(arguments.for_nvcc, (Texts{"-DA=\"x y\"", "", "-c", "a b.cu"}));
  EXPECT_EQ(value_of(arguments.settings, "mode"), "exact");
}

TEST_F(ReadArguments, AValueIsNeverAnOption) {
  const Texts words = {"-Xptxas", "-v", "-o", "-", "-Xcompiler", "-MD", "-run-args", "--ffmafix-x"};
  const Arguments arguments = read(words);
  EXPECT_EQ(arguments.for_nvcc, words);
  EXPECT_FALSE(arguments.has("-v") || arguments.has("-MD"));
  EXPECT_TRUE(arguments.standard_input.empty());
}

TEST_F(ReadArguments, ThreadsAreOursInEverySpelling) {
  for (const Texts& words :
       {Texts{"-t3"}, {"-t", "3"}, {"-t=3"}, {"--threads", "3"}, {"--threads=3"}}) {
    EXPECT_EQ(read(words).threads(), 3U) << words[0];
    EXPECT_EQ(read(words).for_nvcc, Texts{}) << words[0];
  }
  EXPECT_EQ(read({"-t", "many"}).for_nvcc, (Texts{"-t", "many"})) << "nvcc reports this mistake";
}

TEST_F(ReadArguments, AnOptionsFileIsCopiedOnlyIfItHasToChange) {
  const std::string plain = folder_.write("plain.rsp", "-v -DA=1");
  EXPECT_EQ(read({"-optf", plain}).for_nvcc, (Texts{"-optf", plain}));
  EXPECT_TRUE(read({"-optf", plain}).has("-v"));

  const std::string ours = folder_.write("ours.rsp", "\"-DA=b c\"\r\n--ffmafix-strict -t2 -w\r\n");
  const Arguments arguments = read({"--options-file=" + ours});
  EXPECT_TRUE(is_on(arguments.settings, "strict"));
  EXPECT_EQ(test::read_text(arguments.for_nvcc.at(1)), "\"-DA=b c\" -w");
}

TEST_F(ReadArguments, AnOptionsFileThatNamesItselfIsLeftToNvcc) {
  const std::string file = folder_ / "loop.rsp";
  folder_.write("loop.rsp", "-optf " + file);
  EXPECT_EQ(read({"-optf", file}).for_nvcc, (Texts{"-optf", file}));
}

TEST_F(ReadArguments, FlagVariablesCountAndLoseWhatIsOurs) {
  setenv("NVCC_APPEND_FLAGS", "-t4 -MD", 1);
  const Arguments arguments = read({"-t2"});
  EXPECT_EQ(arguments.threads(), 4U);
  EXPECT_EQ(arguments.environment.at("NVCC_APPEND_FLAGS"), "-MD");
}

TEST_F(ReadArguments, TheCommandLineWinsOverVariables) {
  setenv("FFMAFIX_MODE", "split", 1);
  setenv("FFMAFIX_STRICT", "1", 1);
  EXPECT_EQ(value_of(read({}).settings, "mode"), "split");
  EXPECT_EQ(value_of(read({"--ffmafix-mode=exact"}).settings, "mode"), "exact");
  EXPECT_FALSE(is_on(read({"--ffmafix-strict=OFF"}).settings, "strict"));
}

TEST_F(ReadArguments, AMistakeInOursSaysWhatToWrite) {
  EXPECT_EQ(refusal({"--ffmafix-mdoe=safe"}),
            "unknown option '--ffmafix-mdoe=safe'\n  to fix: see --ffmafix-help");
  EXPECT_EQ(refusal({"--ffmafix-mode", "safe"}),
            "'--ffmafix-mode' needs a value\n  to fix: write --ffmafix-mode=MODE");
  EXPECT_EQ(refusal({"--ffmafix-keep-ptx=never"}),
            "'never' is no value for --ffmafix-keep-ptx\n  to fix: use 1 or 0");
}

TEST_F(ReadArguments, FindsTheTargetsThatGetPtx) {
  EXPECT_EQ(read({"-arch=sm_90a"}).ptx_targets(), Texts{"90a"});
  EXPECT_EQ(read({"-arch=compute_75", "-code=sm_80"}).ptx_targets(), Texts{});
  EXPECT_EQ(read({"-gencode", "arch=compute_75,code=sm_75",
                  "--generate-code=code=[sm_86,compute_80],arch=compute_80"})
                .ptx_targets(),
            Texts{"80"});
}

TEST_F(ReadArguments, ARuleListsEachEnteredHeaderOnce) {
  const Texts texts = {
      "# 0 \"a b.cu\"\n# 1 \"<built-in>\" 1\n# 1 \"i d/x.h\" 1\n# 1 \"/usr/y.h\" 1 3 4\n",
      "\n# 1 \"i d/x.h\" 1\n# 9 \"parser.y\"\n# 1 \"host.h\" 1\n# 2 \"a b.cu\" 2\n"};
  EXPECT_EQ(dependency_rule(read({"-MMD", "-MP", "-o", "k.o"}), "a b.cu", texts),
            "k.o : a\\ b.cu \\\n    i\\ d/x.h \\\n    host.h\n\ni\\ d/x.h:\n\nhost.h:\n");
  EXPECT_EQ(dependency_rule(read({"-M", "-o", "k.d", "-odir", "out"}), "s/a.cu", {texts[0]}),
            "out/a.o : s/a.cu \\\n    i\\ d/x.h \\\n    /usr/y.h\n");
}

TEST_F(ReadArguments, AByteOrderMarkIsNoPartOfTheFirstOption) {
  const std::string file = folder_.write("marked.rsp", "\xef\xbb\xbf-arch=sm_80\r\n");
  const Arguments arguments = read({"-optf", file});
  EXPECT_EQ(arguments.last("-arch"), "sm_80");
  EXPECT_EQ(test::read_text(arguments.for_nvcc.at(1)), "-arch=sm_80\r\n");
}

TEST(LinkInputs, AreFoundAsTheLinkerFindsThemAndListedOnce) {
  const test::TemporaryFolder folder;
  const std::string root = folder.path();
  for (const char* name : {"k.o", "made.o", "app", "libboth.so", "libboth.a", "stubs/libboth.so",
                           "libcudadevrt.a", "listed.o"}) {
    folder.write(name, "x");
  }
  folder.write("list.txt", root + "/listed.o");
  const Plan plan = parse_plan("#$ g++ -Wl,--start-group " + root + "/k.o " + root + "/made.o -L" +
                               root + "/stubs -L " + root + " -lboth -l:k.o -lcudadevrt -lnone " +
                               "-Wl,-Bstatic,-lboth @" + root + "/list.txt -o " + root + "/app");
  EXPECT_EQ(link_inputs(plan.steps.at(0), {root + "/made.o"}),
            (Texts{root + "/k.o", root + "/libboth.so", root + "/libboth.a", root + "/listed.o"}));
}

TEST(Manual, NamesEveryOptionAndVariable) {
  const std::string manual = test::read_text(test::repository_path("docs/settings.md"));
  for (const Word& word : split_words(help_text(), Syntax::options_file)) {
    const bool is_option = word.value.starts_with(kOwnPrefix);
    if (!is_option && !word.value.starts_with("FFMAFIX_")) continue;
    EXPECT_NE(manual.find('`' + word.value + '`'), std::string::npos) << word.value;
  }
}

}  // namespace
}  // namespace ffmafix::nvcc
