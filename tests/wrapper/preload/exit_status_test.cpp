#include <csignal>

#include "tests/support/text.hpp"
#include "tests/wrapper/preload/rig.hpp"

namespace ffmafix::test {
namespace {

/// The client ignores a failed load and exits with 0, as CuPy does.
class AfterARefusal : public Rig {
 protected:
  void SetUp() override {
    Rig::SetUp();
    folder.write("foreign", "neither a cubin nor PTX");
    environment["CLIENT"] = program("load_client");
    environment["FFMAFIX"] = build_path("bin/ffmafix");
    environment["STATIC"] = program("static_parent");
  }

  int status_of(const std::string& script) const { return start({"sh", "-c", script}).code; }

  static constexpr const char* kRefusedLoad = R"("$CLIENT" dlsym cuModuleLoad foreign)";
};

TEST_F(AfterARefusal, NoWayOfExitingGivesZero) {
  for (const char* way : {"return", "_exit", "_Exit", "quick_exit", "exec"}) {
    environment["CLIENT_EXIT"] = way;
    const auto refused = run_client({"dlsym", "cuModuleLoad", "foreign"});
    EXPECT_EQ(refused.out, "801\n") << way;
    EXPECT_EQ(refused.code, 1) << way;
    EXPECT_EQ(run_client({"dlsym", "cuModuleLoad", "k.cubin"}).code, 0) << way;
  }
}

TEST_F(AfterARefusal, ALoadThatIsAllowedOrFailsWithStockTooChangesNothing) {
  folder.write("bad.ptx", ".version 8.0\n.target sm_75\nbroken");
  EXPECT_EQ(run_client({"dlsym", "cuModuleLoad", "bad.ptx", "missing"}).code, 0);
  EXPECT_EQ(run_client({"dlsym", "cuModuleLoad", "foreign"}, {"--allow-unrewritten"}).code, 0);

  folder.write("linker-fails", "");
  const auto refused = run_client({"dlsym", "cuModuleLoad", "k.ptx"});
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, testing::HasSubstr("--allow-unrewritten"));
}

TEST_F(AfterARefusal, InAChildTheRunFailsButItsOtherProcessesDoNot) {
  const std::string script =
      "import os, subprocess as s, sys\n"
      "s.run(sys.argv[1], shell=True, capture_output=True)\n"
      "print(s.run('/bin/true').returncode, os.environ['FFMAFIX_RUNS'], flush=True)\n"
      "os._exit(0)";
  const auto finished =
      start({build_path("bin/ffmafix"), "run", "--", "python3", "-c", script, kRefusedLoad});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.err, testing::HasSubstr("had a load refused"));
  EXPECT_EQ(words_of(finished.out).at(0), "0");
  EXPECT_FALSE(std::filesystem::exists(words_of(finished.out).at(1)));
}

TEST_F(AfterARefusal, AFailureOrASignalOfTheProgramStays) {
  environment["LOAD"] = kRefusedLoad;
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- sh -c "$LOAD; exit 7")"), 7);
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- bash -c "$LOAD; exit 256")"), 1);
  EXPECT_EQ(status_of(R"(exec "$FFMAFIX" run -- sh -c "$LOAD"'; rmdir "$FFMAFIX_RUNS"; kill $$')"),
            128 + SIGTERM);
}

TEST_F(AfterARefusal, AnOuterRunAndAPlainPreloadFailToo) {
  environment["LOAD"] = kRefusedLoad;
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- sh -c '"$FFMAFIX" run -- sh -c "$LOAD"; true')"), 1);
  environment["LD_PRELOAD"] = library();
  for (const char* shell : {"sh", "bash"}) {
    EXPECT_EQ(start({shell, "-c", R"(eval "$LOAD"; true)"}).code, 1) << shell;
    EXPECT_EQ(start({shell, "-c", "/bin/false; true"}).code, 0) << shell;
  }
}

TEST_F(AfterARefusal, AStaticProgramIsWatchedFromOutside) {
  if (!std::filesystem::exists(program("static_parent"))) {
    FFMAFIX_SKIP(fail("the C library cannot be linked statically", "install libc.a").value());
  }
  environment["LOAD"] = kRefusedLoad;
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- "$STATIC" "$LOAD" 0)"), 1);
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- "$STATIC" "$LOAD" 7)"), 7);
  EXPECT_EQ(status_of(R"("$FFMAFIX" run -- "$STATIC" true 0)"), 0);
  // A pipe that the program closes is closed, though `run` lives on.
  const std::string reader =
      "import select, subprocess as s, sys\n"
      "run = s.Popen(sys.argv[1:], stdin=s.PIPE, stdout=s.PIPE)\n"
      "print(len(select.select([run.stdout], [], [], 60)[0]), run.communicate()[0], "
      "run.returncode)";
  EXPECT_EQ(
      start({"python3", "-c", reader, build_path("bin/ffmafix"), "run", program("static_parent")})
          .out,
      "1 b'' 0\n");
  // A signal for `run` ends the program, and `run` with it. The shell spins until the program goes.
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::string script =
        "import os, subprocess, sys\n"
        "run = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE)\n"
        "run.stdout.readline()\n"
        "run.send_signal(int(sys.argv[1]))\n"
        "run.communicate(timeout=60)\n"
        "print(run.returncode)";
    const char* wait = R"sh(echo; while grep -q '^State:.[^Z]' /proc/$PPID/status; do :; done)sh";
    EXPECT_EQ(start({"python3", "-c", script, std::to_string(signal), build_path("bin/ffmafix"),
                     "run", "--", program("static_parent"), wait, "0"})
                  .out,
              std::to_string(-signal) + "\n");
  }
}

TEST_F(AfterARefusal, ForLackOfHostMemoryThereIsAMessage) {
  environment["LD_PRELOAD"] = program("libneighbour.so");
  environment["NEIGHBOUR_FAULT"] = "memory";
  const auto finished = run_client({"dlsym", "cuModuleLoadData", "k.cubin"});
  EXPECT_EQ(finished.out, "2\n");
  EXPECT_THAT(finished.err, testing::HasSubstr("not enough host memory"));
  EXPECT_EQ(finished.code, 1);
}

}  // namespace
}  // namespace ffmafix::test
