// How `run` keeps cuBLAS off the tensor cores.

#include "tests/wrapper/preload/rig.hpp"

namespace ffmafix::test {
namespace {

class Steering : public Rig {
 protected:
  std::string calls(const std::string& call, const std::string& rows = "8",
                    Words options = {"--rules", "hmma"}) const {
    options.insert(options.begin(), {build_path("bin/ffmafix"), "run"});
    options.insert(options.end(), {"--", program("gemm_client"), call, rows});
    const process::Finished finished = start(options);
    EXPECT_EQ(finished.code, 0) << finished.err;
    return finished.out;
  }

  static constexpr const char* kSteered =
      "type 2 ldc 5 compute 69 algorithm -1 alpha 1.5 beta -2\n";
  static constexpr const char* kAsAsked =
      "type 2 ldc 5 compute 68 algorithm 99 alpha 1.5 beta -2\n";
};

TEST_F(Steering, AsksForPedanticSumsInFloatHoweverTheCallIsFound) {
  for (const char* call : {"linked", "dlsym", "half"}) EXPECT_EQ(calls(call), kSteered) << call;
  EXPECT_EQ(calls("light"), "plain\n");
}

TEST_F(Steering, LeavesACallThatHasNoSuchKernelAsItIs) {
  EXPECT_EQ(calls("linked", "7"), kAsAsked);
  EXPECT_EQ(calls("half", "7"), "half ldc 5\n");
  EXPECT_EQ(calls("half-on-device"), "half ldc 5\n");
  EXPECT_EQ(calls("light", "7"), "tensor\n");
  EXPECT_EQ(calls("float"), "type 0 ldc 5 compute 68 algorithm 99 alpha 1.5 beta -2\n");
}

TEST_F(Steering, LeavesAHealthyCardAndOtherRulesAlone) {
  EXPECT_EQ(calls("linked", "8", {"--card", "sm_80:hmma:safe"}), kSteered);
  EXPECT_EQ(calls("linked", "8", {"--card", "sm_75:hmma:safe"}), kAsAsked);
  EXPECT_EQ(calls("dlsym", "8", {"--rules", "ffma,tf32"}), kAsAsked);
}

TEST_F(Steering, TurnsTf32OffOnlyWithARuleThatWouldLowerIt) {
  EXPECT_EQ(calls("tf32"), "off\n");
  EXPECT_EQ(calls("tf32", "8", {"--rules", "tf32"}), "off\n");
  EXPECT_EQ(calls("tf32", "8", {"--rules", "ffma,imma"}), "on\n");
}

}  // namespace
}  // namespace ffmafix::test
