#include <fmt/core.h>

#include "rewriter/container/compression.hpp"
#include "tests/support/text.hpp"
#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Audit = Program;
using RewriteFile = Program;

TEST_F(Audit, CountsWhatNvdisasmShowsAndExitsWithOne) {
  const auto ffma = count_of(must(disassemble(toolkit, sample_cubin(toolkit, 80))), " FFMA");
  const auto finished = ffmafix({"audit", "k.cubin"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.out, AllOf(HasSubstr(fmt::format("sm_80: {} FFMA and 0 DP4A", ffma)),
                                  HasSubstr(fmt::format(" {}      0  sample\n", ffma))));
}

TEST_F(RewriteFile, JsonNeverReplacesAnInputAnOutputOrAProgram) {
  shell("cp k.cubin before; cp /bin/true program; echo '{}' >launch.json; ln -s k.cubin link");
  const std::vector<std::string> commands[] = {
      {"rewrite", "k.cubin", "-o", "out", "--report", "link"},
      {"rewrite", "k.cubin", "-o", "out", "--report", "./out"},
      {"run", "--report", "./program", "true"},
      {"emulate", "k.cubin", "launch.json", "-o", "launch.json"}};
  for (const auto& words : commands) {
    const auto finished = ffmafix(words);
    EXPECT_EQ(finished.code, 2);
    EXPECT_THAT(finished.err, HasSubstr("would overwrite")) << words.back();
  }
  EXPECT_EQ(ffmafix({"rewrite", "k.cubin", "-o", "no/out", "--report", "r.json"}).code, 2);
  shell("cmp k.cubin before && cmp program /bin/true && test ! -e out && test ! -e r.json");
}

TEST_F(RewriteFile, NotesCodeFromALaterToolkit) {
  EXPECT_THAT(ffmafix({"rewrite", "k.cubin", "-o", "out"}).err, Not(HasSubstr("untested")));
  std::string cubin = read_text(folder / "k.cubin");
  constexpr std::string_view kVersionRecord{"\x04\x37\x04\x00", 4};
  cubin.at(cubin.find(kVersionRecord) + kVersionRecord.size()) = char(251);
  folder.write("later.cubin", cubin);
  const auto finished = ffmafix({"rewrite", "later.cubin", "-o", "out"});
  EXPECT_EQ(finished.code, 0);
  EXPECT_THAT(finished.err, HasSubstr("later.cubin: code from CUDA 25.1 is untested"));
}

TEST_F(Audit, JudgesByTheCardAndTheRules) {
  EXPECT_EQ(ffmafix({"audit", "k.cubin", "--rules", "dp4a"}).code, 0);
  EXPECT_EQ(ffmafix({"audit", "k.cubin", "--card", "cmp50hx"}).code, 0);
  EXPECT_EQ(ffmafix({"audit", "k.cubin", "--card", "cmp170hx"}).code, 1);
}

TEST_F(Audit, NamesPtxThatTheDriverCouldCompile) {
  folder.write("k.fatbin", as_text(sample_fatbin(toolkit, {.ptx = 80, .compression = "size"})));
  const auto finished = ffmafix({"audit", "k.fatbin"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.out, AllOf(HasSubstr("compute_80 PTX"), HasSubstr(" 64      0  sample")));
}

TEST_F(Audit, NeverCallsCleanAnArchitectureThatItCannotRead) {
  folder.write("k87.cubin", as_text(sample_cubin(toolkit, 87)));
  const auto finished = ffmafix({"audit", "k87.cubin", "--strict"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.out, HasSubstr("sm_87: 1 image not inspected"));
  EXPECT_EQ(ffmafix({"audit", "k87.cubin", "--strict", "--allow-arch", "sm_87"}).code, 0);
}

TEST_F(Audit, NeverCallsCleanDataThatItCanReadOnlyInPart) {
  ASSERT_EQ(ffmafix({"rewrite", "k.cubin", "-o", "clean"}).code, 0);
  const std::string two = read_text(folder / "clean") + read_text(folder / "k.cubin");
  const Bytes cubins(two.begin(), two.end());
  Bytes fatbin = sample_fatbin(toolkit, {.cubins = {80}, .compression = "speed"});
  fatbin[8] += 1;  // its size
  for (const Bytes& data :
       {must(container::pack(cubins, container::Compression::zstd)).stored, fatbin}) {
    folder.write("data", as_text(data));
    embed("data");
    const auto finished = ffmafix({"audit", "data.o"});
    EXPECT_EQ(finished.code, 1);
    EXPECT_THAT(finished.out, HasSubstr("hidden in data: 1 image not inspected"));
  }
}

TEST_F(Audit, CountsLtoCodeInAnObjectButNotOnceItIsLinked) {
  // Not every packaging of a toolkit can link LTO code; the one that setup.sh installs can.
  FFMAFIX_NEED(toolkit, older_toolkit());
  folder.write("k.cu", "__global__ void k(int* p) { ++*p; }\nint main() { k<<<1, 1>>>(nullptr); }");
  shell("nvcc -gencode arch=compute_80,code=lto_80 -dc k.cu && nvcc -arch=sm_80 -dlto k.o -o k");
  EXPECT_EQ(ffmafix({"audit", "k.o"}).code, 1);
  const auto linked = ffmafix({"audit", "k"});
  EXPECT_EQ(linked.code, 0);
  EXPECT_THAT(linked.out, HasSubstr("lto_80 (does not count)"));
}

TEST_F(Audit, KeepsHostileNamesAsTextOnATerminalAndInJson) {
  std::string cubin = read_text(folder / "k.cubin");
  const std::string name = "\x1b\"\\\n\xff}";
  for (auto at = cubin.find("sample"); at != cubin.npos; at = cubin.find("sample")) {
    cubin.replace(at, name.size(), name);
  }
  folder.write("[a, b]", cubin);
  EXPECT_THAT(ffmafix({"audit", "[a, b]"}).out, HasSubstr("  \\x1b\"\\\\x0a\\xff}\n"));
  folder.write("a.json", ffmafix({"audit", "--json", "[a, b]"}).out);
  EXPECT_EQ(
      shell("python3 -c \"import json; f = json.load(open('a.json'))['files'][0]; print("
            "f['file'], f['clean'], f['ffma'], ascii(f['images'][0]['kernels'][0]['name']))\""),
      "[a, b] False 64 '\\x1b\"\\\\\\n\\ufffd}'\n");
}

TEST_F(RewriteFile, MakesACubinCleanAndLeavesThatAsItIs) {
  EXPECT_EQ(ffmafix({"rewrite", "k.cubin", "-o", "once", "--report", "r.json"}).code, 0);
  EXPECT_THAT(shell("cuobjdump -sass once"), AllOf(HasSubstr("FMUL"), Not(HasSubstr("FFMA"))));
  EXPECT_THAT(read_text(folder / "r.json"), HasSubstr("\"ffma_found\": 64"));
  EXPECT_EQ(ffmafix({"audit", "once"}).code, 0);
  EXPECT_EQ(ffmafix({"rewrite", "once", "-o", "twice"}).code, 0);
  EXPECT_TRUE(read_text(folder / "twice") == read_text(folder / "once"));
}

TEST_F(RewriteFile, RefusesBadInputWithOneMessageAndNoOutput) {
  folder.write("cut", read_text(folder / "k.cubin").substr(0, 1000));
  folder.write("text", "hello");
  folder.write("empty", "");
  folder.write("k.ptx", sample_ptx(toolkit, 80));
  folder.write("k.fatbin", as_text(sample_fatbin(toolkit, {.cubins = {80, 87}})));
  for (const auto& [name, cause] : {std::pair("cut", "cut short or damaged"),
                                    {"text", "not a cubin"},
                                    {"empty", "is empty"},
                                    {"missing", "No such file"},
                                    {".", "Is a directory"},
                                    {"k.ptx", "this is PTX"},
                                    {"k.fatbin", "--allow-arch sm_87"}}) {
    const auto finished = ffmafix({"rewrite", name, "-o", "out", "--strict"});
    EXPECT_EQ(finished.code, 2) << name;
    EXPECT_THAT(finished.err,
                AllOf(testing::StartsWith(fmt::format("ffmafix: {}: ", name)), HasSubstr(cause)));
    EXPECT_EQ(count_of(finished.err, "ffmafix: "), 1);
    EXPECT_FALSE(fs::exists(folder / "out"));
  }
  EXPECT_EQ(ffmafix({"audit", "k.cubin", "cut"}).code, 2);
}

TEST_F(RewriteFile, LeavesNoFfmaAndNoPtxInWhatNvccBuilds) {
  folder.write("k.cu",
               "__global__ void k(float* p) { p[0] = p[1] / p[2] + p[3] * p[4]; }\n"
               "void launch() { k<<<1, 1>>>(nullptr); }");
  folder.write("main.cpp", "void launch(); int main() { launch(); }");
  shell(
      "nvcc -arch=sm_80 -dc k.cu -Xcompiler -fPIC && ar rcs libk.a k.o && "
      "nvcc -arch=sm_80 k.o main.cpp -o program && chmod 750 program");
  for (const std::string name : {"k.o", "libk.a", "program"}) {
    ASSERT_THAT(shell("cuobjdump -sass " + name), HasSubstr("FFMA"));
    EXPECT_EQ(ffmafix({"rewrite", name, "-o", "new-" + name, "--mode", "exact"}).code, 0);
    shell("strip --strip-unneeded new-" + name);
    EXPECT_THAT(shell("cuobjdump -all -sass -ptx new-" + name),
                AllOf(HasSubstr("FADD"), Not(HasSubstr("FFMA")), Not(HasSubstr(".version"))));
    EXPECT_EQ(ffmafix({"audit", "new-" + name}).code, 0) << name;
  }
  EXPECT_EQ(fs::status(folder / "new-program").permissions(), fs::perms(0750));
  shell("./new-program && nvcc -arch=sm_80 new-libk.a main.cpp -o relinked");
  EXPECT_EQ(ffmafix({"audit", "relinked"}).code, 0);
}

TEST_F(RewriteFile, ReachesAFatbinAmongOtherDataWithoutMovingAnything) {
  folder.write("k.fatbin", as_text(sample_fatbin(toolkit, {.cubins = {80}})));
  embed("k.fatbin");
  EXPECT_EQ(ffmafix({"rewrite", "data.o", "-o", "out"}).code, 0);
  EXPECT_EQ(fs::file_size(folder / "out"), fs::file_size(folder / "data.o"));
  shell("objcopy -O binary -j .rodata out out.fatbin");
  EXPECT_THAT(shell("cuobjdump -sass out.fatbin"),
              AllOf(HasSubstr("FMUL"), Not(HasSubstr("FFMA"))));
}

TEST_F(RewriteFile, NamesHiddenCodeAndPointsToRun) {
  folder.write(
      "k.zst",
      as_text(
          must(container::pack(sample_cubin(toolkit, 80), container::Compression::zstd)).stored));
  folder.write("k.ptx", sample_ptx(toolkit, 80));
  for (const char* name : {"k.cubin", "k.zst", "k.ptx"}) {
    embed(name);
    const auto names_it = AllOf(HasSubstr("hidden in data"), HasSubstr("`ffmafix run`"));
    const auto rewritten = ffmafix({"rewrite", "data.o", "-o", "out"});
    EXPECT_EQ(rewritten.code, 1) << name;
    EXPECT_THAT(rewritten.err, names_it);
    const auto audited = ffmafix({"audit", "out"});
    EXPECT_EQ(audited.code, 1) << name;
    EXPECT_THAT(audited.out, names_it);
  }
}

TEST(CommandLine, AnswersHelpAndVersionAndRefusesAllElseWithTwo) {
  const auto ffmafix = [](const std::string& words) {
    return test::run(
        process::shell(process::quote(build_path("bin/ffmafix").string()) + " " + words));
  };
  EXPECT_THAT(ffmafix("--help").out, HasSubstr("audit"));
  EXPECT_THAT(ffmafix("").out, HasSubstr("restore"));
  EXPECT_THAT(ffmafix("rewrite --help").out, HasSubstr("FFMAFIX_MODE"));
  EXPECT_THAT(ffmafix("--version").out, testing::MatchesRegex("ffmafix [0-9.]+\n"));
  for (const char* words :
       {"", "audit", "audi x", "audit --jsno x", "rewrite x", "run", "rewrite x y -o z",
        "rewrite --in-place x -o y", "rewrite x -o y --mode fast", "--version >/dev/full"}) {
    const auto finished = ffmafix(words);
    EXPECT_EQ(finished.code, 2) << words;
    EXPECT_THAT(finished.err, testing::StartsWith("ffmafix: ")) << words;
  }
}

}  // namespace
}  // namespace ffmafix::test
