#include "tests/support/text.hpp"
#include "tests/wrapper/preload/rig.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::UnorderedElementsAre;

using Interceptor = Rig;

TEST_F(Interceptor, SeesEveryCallByEveryRoute) {
  const Bytes expected = rewritten(80);
  for (const char* route : {"linked", "linked-proc", "linked-next", "dlsym", "default", "proc",
                            "proc_v2", "real-dlsym", "real-dlsym-by-version"}) {
    for (const char* call :
         {"cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary",
          "cuLibraryLoadData", "cuLibraryLoadFromFile", "cuLinkComplete"}) {
      EXPECT_TRUE(load(call, "k.fatbin", {}, route) == expected) << call << " by " << route;
    }
  }
}

TEST_F(Interceptor, SeesTheLoadsOfCuda11ThroughTheExportTable) {
  folder.write("k.wrapped", read_text(folder / "k.fatbin"));
  folder.write("k.dlinked", as_text(sample_fatbin(toolkit, {.cubins = {75}})));
  for (const char* route : {"linked", "dlsym", "proc"}) {
    for (const char* slot : {"slot1", "slot6", "slot8"}) {
      const auto finished = run_client({route, slot, "k.wrapped", "k.dlinked"});
      EXPECT_EQ(finished.out + finished.err, "0\n0\n");
      EXPECT_TRUE(take_loaded() == std::vector(2, rewritten(80))) << slot << " by " << route;
    }
  }
  EXPECT_TRUE(load("slot6", "k.wrapped", {"--card", "none"}) ==
              must(read_file(folder / "k.fatbin")));
}

TEST_F(Interceptor, StopsAtAStrangeExportTableAndWarnsOfALongerOne) {
  folder.write("k.wrapped", read_text(folder / "k.fatbin"));
  environment["STAND_IN_TABLE"] = "strange";
  const auto refused = run_client({"proc", "slot6", "k.wrapped"});
  EXPECT_EQ(refused.out, "801\n");
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("CUDA 11"), HasSubstr("ffmafix rewrite")));

  environment["STAND_IN_TABLE"] = "longer";
  EXPECT_THAT(run_client({"proc", "slot6", "k.wrapped"}).err, HasSubstr("warning: this driver"));
  EXPECT_THAT(take_loaded(), ElementsAre(rewritten(80)));
}

TEST_F(Interceptor, WarnsOfALibraryThatIsOpenedOutOfItsSight) {
  for (const auto& [route, means] :
       {std::pair{"linked-deep", "RTLD_DEEPBIND"}, {"linked-apart", "dlmopen"}}) {
    const auto finished = run_client({route, "none"});
    EXPECT_EQ(finished.code, 0);
    EXPECT_THAT(finished.err,
                AllOf(HasSubstr("warning"), HasSubstr("liblinked_plugin.so"), HasSubstr(means)));
  }
  const auto open_deeply = [&](const std::string& file) {
    const char* script =
        "import ctypes, os, sys\n"
        "try: ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND)\n"
        "except OSError: pass";
    return start({build_path("bin/ffmafix"), "run", "--", "python3", "-c", script, file}).err;
  };
  EXPECT_EQ(open_deeply("./absent.so"), "");
  EXPECT_THAT(open_deeply("/$LIB/libm.so.6"), HasSubstr("RTLD_DEEPBIND"));
  const char* optix = "import ctypes; hasattr(ctypes.CDLL(None), 'optixQueryFunctionTable')";
  EXPECT_THAT(start({build_path("bin/ffmafix"), "run", "python3", "-c", optix}).err,
              HasSubstr("uses OptiX"));
}

TEST_F(Interceptor, TakesEveryKindOfImageAndLeavesNoPtx) {
  const auto write = [&](const char* name, const FatbinRecipe& recipe) {
    folder.write(name, as_text(sample_fatbin(toolkit, recipe)));
  };
  write("k.wrapped", {.cubins = {80}, .ptx = 75});
  write("lz4", {.cubins = {80}, .compression = "speed"});
  write("zstd", {.cubins = {80}, .compression = "size"});
  write("only-ptx", {.cubins = {75}, .ptx = 75});
  write("k.dlinked", {.cubins = {75}});
  for (const char* file :
       {"k.cubin", "k.ptx", "k.wrapped", "lz4", "zstd", "only-ptx", "k.dlinked"}) {
    EXPECT_TRUE(load("cuLibraryLoadData", file) == rewritten(80)) << file;
  }
}

TEST_F(Interceptor, CompilesPtxForALibraryWithoutAContext) {
  environment["STAND_IN_NO_CONTEXT"] = "1";
  EXPECT_TRUE(load("cuLibraryLoadData", "k.ptx") == rewritten(80));
  EXPECT_EQ(run_client({"dlsym", "cuModuleLoadData", "k.ptx"}).out, "201\n");
}

TEST_F(Interceptor, WorksThroughLdPreloadWithItsVariables) {
  environment["LD_PRELOAD"] = library();
  environment["FFMAFIX_MODE"] = "exact";
  environment["CUDA_FORCE_PTX_JIT"] = "1";
  start({program("load_client"), "proc_v2", "cuLibraryLoadData", "k.fatbin"});
  EXPECT_TRUE(take_loaded().at(0) == rewritten(80, {.mode = Mode::exact}));
}

TEST_F(Interceptor, TakesTheNewestCubinThatADeviceRuns) {
  set_devices("89");
  EXPECT_TRUE(load("cuModuleLoadData", "k.fatbin") == rewritten(86));
}

TEST_F(Interceptor, GivesALibraryOneCubinForEachArchitectureInUse) {
  set_devices("75 80 80");
  EXPECT_TRUE(cubins_by_cuobjdump(toolkit, load("cuLibraryLoadData", "k.fatbin")) ==
              (std::vector{rewritten(75), rewritten(80)}));
}

TEST_F(Interceptor, GivesAHealthyCardTheOriginalCode) {
  set_devices("86 80");
  const Words card = {"--card", "cmp170hx", "--mode", "safe", "--rules", "ffma"};
  EXPECT_TRUE(load("cuModuleLoadData", "k.fatbin", card) == must(read_file(folder / "k.fatbin")));
  EXPECT_TRUE(cubins_by_cuobjdump(toolkit, load("cuLibraryLoadData", "k.fatbin", card)) ==
              (std::vector{cubin(86), rewritten(80)}));
}

TEST_F(Interceptor, LetsAnUnsupportedDevicePassUnlessStrict) {
  set_devices("120");
  const auto passed = run_client({"dlsym", "cuModuleLoadData", "k.ptx"});
  EXPECT_THAT(passed.err, HasSubstr("note: a device's architecture sm_120 is not supported"));
  EXPECT_EQ(as_text(take_loaded().at(0)), read_text(folder / "k.ptx"));
  const auto refused = run_client({"dlsym", "cuModuleLoadData", "k.ptx"}, {"--strict"});
  EXPECT_EQ(refused.out, "801\n");
  EXPECT_THAT(refused.err, HasSubstr("--allow-arch sm_120"));
  EXPECT_EQ(as_text(load("cuModuleLoadData", "k.ptx", {"--allow-arch", "sm_120"})),
            read_text(folder / "k.ptx"));
}

TEST_F(Interceptor, SaysThatNoDeviceIsANamedCard) {
  const auto finished = run_client({"dlsym", "cuModuleLoadData", "k.cubin"}, {"--card", "cmp50hx"});
  EXPECT_EQ(finished.out, "0\n");
  EXPECT_THAT(finished.err, HasSubstr("--card names sm_75, and the program sees only sm_80"));
}

TEST_F(Interceptor, FailsALoadThatCannotBeRewrittenWithOneMessage) {
  Bytes future = cubin(80);
  future[8] = 99;  // the ELF ABI
  folder.write("future", as_text(future));
  const auto refused = run_client({"dlsym", "cuModuleLoad", "future", "future"});
  EXPECT_EQ(refused.out, "801\n801\n");
  EXPECT_EQ(count_of(refused.err, "ffmafix: "), 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("future: "), HasSubstr("--allow-unrewritten")));
  EXPECT_THAT(take_loaded(), IsEmpty());

  const auto allowed = run_client({"dlsym", "cuModuleLoad", "future"}, {"--allow-unrewritten"});
  EXPECT_THAT(allowed.err, HasSubstr("warning: loading code that may hold FFMA"));
  EXPECT_TRUE(take_loaded().at(0) == future);
}

TEST_F(Interceptor, KeepsTheDriversErrorForBadPtxAndForAMissingFile) {
  folder.write("bad.ptx", ".version 8.0\n.target sm_75\nbroken");
  EXPECT_EQ(run_client({"dlsym", "cuModuleLoad", "bad.ptx", "missing"}).out, "218\n301\n");
}

TEST_F(Interceptor, LoadsNothingUnderABadSetting) {
  environment["LD_PRELOAD"] = library();
  environment["FFMAFIX_MODE"] = "exakt";
  const auto finished = start({program("load_client"), "dlsym", "cuModuleLoadData", "k.cubin"});
  EXPECT_EQ(finished.out, "801\n");
  EXPECT_THAT(finished.err, HasSubstr("exakt"));
  environment["FFMAFIX_CARD"] = "auto";
  EXPECT_THAT(start({program("load_client"), "dlsym", "cuModuleLoadData", "k.cubin"}).err,
              HasSubstr("cannot be measured inside a program"));
}

TEST_F(Interceptor, ReportsEachLoadOfEachProcessInOneJsonFile) {
  folder.write("foreign", "neither a cubin nor PTX");
  const std::string client = process::quote(program("load_client")) + " dlsym cuModuleLoad ";
  start({build_path("bin/ffmafix"), "run", "--report", "r.json", "--", "sh", "-c",
         client + "k.ptx foreign; " + client + "k.cubin"});
  const std::string script =
      "import json\n"
      "for load in json.load(open('r.json'))['loads']:\n"
      "  print(load['origin'], load['outcome'], [(c['compiled'], c['cached'], c['ffma_found'] > 0,"
      " c['ffma_left']) for c in load['cubins']])";
  EXPECT_EQ(start({"python3", "-c", script}).out,
            "k.ptx rewritten [(True, False, True, 0)]\n"
            "foreign refused []\n"
            "k.cubin rewritten [(False, True, True, 0)]\n");
}

TEST_F(Interceptor, KeepsItsReportFromTheCompilerAndFromAnotherRun) {
  environment["PATH"] =
      build_path("bin").string() + ':' + program("") + ':' + process::variable("PATH");
  const std::string script =
      "set -e; load_client dlsym cuModuleLoad k.cubin; ffmafix-nvcc -cubin -arch=sm_80 k.ptx -o o;"
      "ffmafix run load_client dlsym cuModuleLoad k.cubin";
  for (Words words : {Words{"ffmafix", "run", "--report", "r.json"},
                      {"env", "FFMAFIX_REPORT=r.json", "ffmafix", "run"},
                      {"env", "FFMAFIX_REPORT=r.json", "LD_PRELOAD=" + library()}}) {
    std::filesystem::remove(folder / "r.json");
    words.insert(words.end(), {"sh", "-c", script});
    EXPECT_EQ(start(words).err, "");
    EXPECT_EQ(count_of(read_text(folder / "r.json"), "\"call\""), 2) << words.at(2);
  }
}

TEST_F(Interceptor, KeepsItsLoadsFromACommandThatNamesTheSameReport) {
  environment["PATH"] =
      build_path("bin").string() + ':' + program("") + ':' + process::variable("PATH");
  const std::string script =
      "load_client dlsym cuModuleLoad k.cubin;"
      "ffmafix-nvcc -cubin -arch=sm_80 k.ptx -o o --ffmafix-report=r.json;"
      "ffmafix rewrite k.cubin -o o --report ./r.json;"
      "ffmafix run --report r.json load_client dlsym cuModuleLoad k.cubin";
  const auto finished =
      start({build_path("bin/ffmafix"), "run", "--report", "r.json", "--", "sh", "-c", script});
  EXPECT_EQ(count_of(finished.err, "lists its loads"), 2);
  EXPECT_EQ(count_of(read_text(folder / "r.json"), "\"call\""), 2);
}

TEST_F(Interceptor, WritesItsReportOverNoOtherFile) {
  const Words words = {"dlsym", "cuModuleLoad", "k.cubin"};
  const auto script = folder.write("train.py", "print('hello')\n");
  EXPECT_EQ(run_client(words, {"--report", "train.py"}).code, 2);
  EXPECT_EQ(run_client(words, {"--report", "/dev/stdout"}).code, 2);
  EXPECT_EQ(run_client(words, {"--report", "r.json"}).code, 0);
  EXPECT_EQ(start({build_path("bin/ffmafix"), "run", "--report", "r.json", "missing"}).code, 2);
  EXPECT_EQ(count_of(read_text(folder / "r.json"), "\"call\""), 1);

  environment["LD_PRELOAD"] = library();
  environment["FFMAFIX_REPORT"] = "train.py";
  const auto finished = start({program("load_client"), "dlsym", "cuModuleLoad", "k.cubin"});
  EXPECT_THAT(finished.err, HasSubstr("warning: train.py"));
  EXPECT_EQ(read_text(script), "print('hello')\n");
}

TEST_F(Interceptor, KeepsAnotherPreloadedLibraryInTheChain) {
  environment["LD_PRELOAD"] = program("libneighbour.so");
  for (const char* route : {"linked", "default"}) {
    EXPECT_EQ(run_client({route, "cuModuleLoadData", "k.cubin"}).out,
              "the neighbour saw a load\n0\n");
    EXPECT_TRUE(take_loaded().at(0) == rewritten(80)) << route;
  }
}

TEST_F(Interceptor, LeavesTheNameDlopenToAProfilerThatFindsItselfByIt) {
  environment["LD_PRELOAD"] = program("libneighbour.so");
  environment["NEIGHBOUR_LOCATES_ITSELF"] = "1";
  EXPECT_THAT(run_client({"dlsym", "none"}).out, HasSubstr("libneighbour.so"));
}

TEST_F(Interceptor, ServesChildrenForkedWhileThreadsLoad) {
  environment["CLIENT_THREADS"] = "4";
  environment["CLIENT_FORKS"] = "1";
  Words words = {"dlsym", "cuModuleLoadData"};
  words.insert(words.end(), 20, "k.cubin");
  const auto finished = run_client(words, {"--report", "r.json"});
  EXPECT_THAT(words_of(finished.out), AllOf(SizeIs(4 * 20 + 8), Each("0")));
}

TEST_F(Interceptor, HasNoRaceAmongSixteenThreadsUnderTsan) {
  if (!std::filesystem::exists(program("load_client_tsan"))) {
    FFMAFIX_SKIP(fail("the compiler has no ThreadSanitizer", "install libtsan").value());
  }
  environment["CLIENT_THREADS"] = "16";
  environment["FFMAFIX_REPORT"] = "r.json";
  folder.write("foreign", "neither a cubin nor PTX");
  // Older TSan cannot cope with the address randomisation of newer kernels.
  Words words = {"env",
                 "LD_PRELOAD=" + program("libpreload_tsan.so"),
                 program("load_client_tsan"),
                 "proc_v2",
                 "cuLibraryLoadData",
                 "k.fatbin",
                 "k.ptx",
                 "foreign",
                 "k.cubin"};
  if (start({"setarch", "-R", "true"}).code == 0) words.insert(words.begin(), {"setarch", "-R"});
  const auto finished = start(words);
  EXPECT_EQ(finished.code, 1);  // for the foreign file
  EXPECT_THAT(finished.err, Not(HasSubstr("ThreadSanitizer")));
  EXPECT_TRUE(take_loaded() == std::vector(16 * 3, rewritten(80)));
  EXPECT_EQ(count_of(read_text(folder / "r.json"), "\"call\""), 16 * 4);
}

TEST_F(Interceptor, ChangesNothingInAProcessWithoutCuda) {
  const auto finished = run_client({});
  EXPECT_EQ(finished.out + finished.err, "found 0, error 1\n");
  EXPECT_FALSE(std::filesystem::exists(cache()));
}

TEST_F(Interceptor, ExportsOnlyItsHooksAndBringsNoLibraryButLibc) {
  const auto exports = start({"nm", "-D", "--defined-only", "--format=just-symbols", library()});
  EXPECT_THAT(words_of(exports.out),
              UnorderedElementsAre(
                  "dlsym", "dlvsym", "dlopen@GLIBC_2.2.5", "dlopen@GLIBC_2.17", "dlopen@GLIBC_2.34",
                  "FFMAFIX", "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.34", "dlmopen", "_exit", "_Exit",
                  "quick_exit", "cuGetExportTable", "cuGetProcAddress", "cuGetProcAddress_v2",
                  "cuLibraryLoadData", "cuLibraryLoadFromFile", "cuLibraryUnload", "cuLinkComplete",
                  "cuLinkDestroy", "cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx",
                  "cuModuleLoadFatBinary", "cuModuleUnload"));
  EXPECT_THAT(start({"readelf", "-d", library()}).out,
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("libstdc++")), Not(HasSubstr("libfmt"))));
}

TEST_F(Interceptor, RunPassesWordsAsTheyAreAndExitsAsItsProgramDoes) {
  const Words script = {"sh", "-c", R"(printf '%s|' "$@"; exit 7)", "sh"};
  for (Words words : {Words{"--"}, Words{}}) {
    words.insert(words.begin(), {build_path("bin/ffmafix"), "run"});
    words.insert(words.end(), script.begin(), script.end());
    words.insert(words.end(), {"--mode", "", "[a, b]", "--", "--help", "audit", "++"});
    const auto finished = start(words);
    EXPECT_EQ(finished.out, "--mode||[a, b]|--|--help|audit|++|");
    EXPECT_EQ(finished.code, 7);
  }
  EXPECT_EQ(start({build_path("bin/ffmafix"), "run", "--", "no-such-program"}).code, 2);
}

TEST_F(Interceptor, RunWorksFromAFolderWithASpace) {
  for (const char* part : {"bin/ffmafix", "lib/libffmafix_preload.so"}) {
    std::filesystem::create_directories((folder / "my tools" / part).parent_path());
    std::filesystem::copy_file(build_path(part), folder / "my tools" / part);
  }
  start({folder / "my tools/bin/ffmafix", "run", "--", program("load_client"), "dlsym",
         "cuModuleLoadData", "k.cubin"});
  EXPECT_THAT(take_loaded(), ElementsAre(rewritten(80)));
}

}  // namespace
}  // namespace ffmafix::test
