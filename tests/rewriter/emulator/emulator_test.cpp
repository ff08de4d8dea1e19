#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rewriter/isa/parse.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

using emulator::Ffma;

#define EXPECT_MENTIONS(text, part) EXPECT_PRED2(contains, std::string(text), part)

class Emulation : public testing::Test {
 protected:
  void SetUp() override { FFMAFIX_NEED(toolkit_, default_toolkit()); }

  Bytes compile(const Source& source) const {
    return must(compile_cubin(toolkit_, source, {"sm_80"}));
  }

  /// Runs `code` on one warp of sm_80 with the lane in R0, and stores R4 for each lane.
  Result<emulator::Run> run_sass(const std::string& code, Ffma ffma = Ffma::sound) const {
    const std::vector<isa::Word> words =
        must(isa::assemble(isa::Arch::sm_80,
                           "[B------:R-:W5:Y:S04] S2R R0, SR_TID.X ;"
                           "[B-----5:R-:W-:Y:S06] MOV R4, 0x4 ;"
                           "[B------:R-:W-:Y:S15] IMAD.WIDE R2, R0, R4, c[0x0][0x168] ;" +
                               code +
                               "[B------:R-:W-:Y:S15] NOP ;"
                               "[B012345:R-:W-:Y:S04] STG.E [R2.64], R4 ; EXIT ;"));
    std::size_t next = 0;
    const Bytes cubin = with_each_word(compile(shared_kernel("accumulators")), [&](isa::Word word) {
      return next < words.size() ? words[next++] : word;
    });
    emulator::Launch launch = shared_kernel_launch("accumulators", 1);
    launch.block[0] = 32;
    launch.max_instructions = 1000;
    return emulator::emulate(cubin, launch, ffma);
  }

  std::uint32_t result_of(const std::string& code, unsigned lane = 0,
                          Ffma ffma = Ffma::sound) const {
    return elements_of<std::uint32_t>(must(run_sass(code, ffma)).arguments[1])[lane];
  }

  std::string hazards_of(const std::string& code) const {
    std::string text;
    for (const emulator::Hazard& hazard : must(run_sass(code)).hazards) text += hazard.text;
    return text;
  }

  std::string error_of(const std::string& code) const {
    const auto run = run_sass(code);
    return run ? "no error" : describe(run.error());
  }

  Toolkit toolkit_;
};

TEST_F(Emulation, FfmaRoundsOnceAndItsSplitTwice) {
  const std::string operands = "MOV R5, 0x3f800001 ; MOV R6, 0xbf800002 ;";
  EXPECT_EQ(result_of(operands + "FFMA R4, R5, R5, R6 ;"), 0x28800000U);  // 2^-46
  EXPECT_EQ(result_of(operands + "FMUL R4, R5, R5 ; FADD R4, R4, R6 ;"), 0U);
}

TEST_F(Emulation, FollowsRoundingFlushAndSaturation) {
  EXPECT_EQ(result_of("MOV R5, 0x3f800000 ; MOV R6, 0x1 ; FADD.RP R4, R5, R6 ;"), 0x3f800001U);
  EXPECT_EQ(result_of("MOV R5, 0x3f800000 ; MOV R6, 0x1 ; FADD.FTZ.RP R4, R5, R6 ;"), 0x3f800000U);
  EXPECT_EQ(result_of("MOV R5, 0x7f800000 ; FMUL R4, R5, RZ ;"), 0x7fffffffU);
  EXPECT_EQ(result_of("MOV R5, 0x7f800000 ; FMUL.FMZ R4, -R5, RZ ;"), 0U);
  EXPECT_EQ(result_of("MOV R5, 0x40000000 ; FADD.SAT R4, R5, R5 ;"), 0x3f800000U);
}

TEST_F(Emulation, ComparesAndClampsEachHalfOfAPair) {
  // (2, -1) and (1, NaN), the high value first.
  const std::string pairs = "MOV R5, 0x4000bc00 ; MOV R6, 0x3c007fff ;";
  EXPECT_EQ(result_of(pairs + "HSET2.BF.GT.AND R4, R5, R6, PT ;"), 0x3c000000U);
  EXPECT_EQ(result_of(pairs + "HSET2.LTU.AND R4, R5, R6, PT ;"), 0x0000ffffU);
  EXPECT_EQ(result_of(pairs + "HMNMX2 R4, R5, R6, PT ;"), 0x3c00bc00U);
  EXPECT_EQ(result_of(pairs + "HMNMX2.NAN R4, R5, R6, !PT ;"), 0x40007fffU);
  EXPECT_EQ(result_of(pairs + "HFMA2.MMA.RELU R4, R5, R5, R5 ;"), 0x46000000U);
  EXPECT_EQ(result_of(pairs + "HFMA2.MMA.RELU R4, -R5, R5, R5 ;"), 0U);
}

TEST_F(Emulation, MovesUniformPredicatesToAndFromARegister) {
  const std::string set = "UMOV UR4, 0x500 ; UR2UP UPR, UR4.B1, 0x7f ;";
  EXPECT_EQ(result_of(set + "USEL UR5, UR4, 0x7, UP2 ; MOV R4, UR5 ;"), 0x500U);
  EXPECT_EQ(result_of(set + "USEL UR5, UR4, 0x7, UP1 ; MOV R4, UR5 ;"), 7U);
  EXPECT_EQ(result_of(set + "UP2UR UR5, UPR, UR4, 0x6 ; MOV R4, UR5 ;"), 0x504U);
}

TEST_F(Emulation, TheDefectHitsOnlyFfma) {
  EXPECT_EQ(result_of("FFMA R4, RZ, RZ, 1 ;", 0, Ffma::defective), 0x3f900000U);
  EXPECT_EQ(result_of("FMUL R4, RZ, RZ ; FADD R4, R4, 1 ;", 0, Ffma::defective), 0x3f800000U);
}

TEST_F(Emulation, PathsJoinAtTheirConvergenceBarrierAndNotBefore) {
  const std::string parted =
      "ISETP.LT.AND P0, PT, R0, 0x4, PT ; BSSY B0, 0x80 ; @P0 BRA 0x70 ; NOP ;";
  EXPECT_EQ(result_of(parted + "VOTE.ANY R4, PT, PT ;"), 0xfU);
  EXPECT_EQ(result_of(parted + "BSYNC B0 ; VOTE.ANY R4, PT, PT ;"), 0xffffffffU);
}

TEST_F(Emulation, APathKeepsTheUniformRegistersUntilItYields) {
  // Two paths each set UR5, and read it after a long loop.
  const auto lanes_agree = [&](const std::string& in_loop) {
    const std::string code =
        "ISETP.LT.AND P0, PT, R0, 0x4, PT ; MOV R5, RZ ; @P0 BRA 0x80 ; UMOV UR5, 0x1 ; BRA 0x90 ;"
        "UMOV UR5, 0x2 ; IADD3 R5, R5, 0x1, RZ ; ISETP.LT.AND P1, PT, R5, 0x40, PT ;" +
        in_loop + "@P1 BRA 0x90 ; MOV R4, UR5 ;";
    return result_of(code, 0) == result_of(code, 4);
  };
  EXPECT_FALSE(lanes_agree("NOP ;"));
  EXPECT_TRUE(lanes_agree("YIELD ;"));
}

TEST_F(Emulation, AThreadThatHoldsALockDoesNotWaitForThoseThatSpinOnIt) {
  const Bytes cubin = compile({"lock", R"(extern "C" __global__ void count(volatile int* v) {
    while (atomicCAS((int*)v, 0, 1) != 0) {}
    v[1] = v[1] + 1;
    __threadfence();
    v[0] = 0;
  })"});
  const emulator::Launch launch = must(emulator::read_launch(
      R"({"kernel": "count", "grid": 1, "block": 8, "arguments": [{"type": "i32", "count": 2}]})"));
  EXPECT_EQ(elements_of<int>(must(emulator::emulate(cubin, launch)).arguments[0])[1], 8);
}

// This option moves the critical section behind the loop's convergence barrier.
TEST_F(Emulation, NorDoesTheLastOfAWarpWaitForThoseThatWentOn) {
  const Bytes cubin = compile({"locks", R"(// flags: -Ofc=min
  extern "C" __global__ void count(volatile int* v) {
    for (bool done = false; !done;) {
      if (atomicCAS((int*)v, 0, 1) != 0) continue;
      v[1] = v[1] + 1;
      __threadfence();
      atomicExch((int*)v, 0);
      done = true;
    }
    __syncthreads();
    v[2] = v[1];
  })"});
  const emulator::Launch launch = must(emulator::read_launch(
      R"({"kernel": "count", "grid": 1, "block": 64, "max_instructions": 1000000,
          "arguments": [{"type": "i32", "count": 3}]})"));
  EXPECT_EQ(elements_of<int>(must(emulator::emulate(cubin, launch)).arguments[0])[2], 64);
}

TEST_F(Emulation, AddsTheDriversSharedMemoryWhereTheCubinLeavesItOut) {
  const auto output_with = [&](std::vector<std::string> flags) {
    const Build build{"sm_90", std::move(flags)};
    return emulated_output(must(compile_cubin(toolkit_, shared_kernel("atomics"), build)),
                           shared_kernel_launch("atomics", 1));
  };
  EXPECT_EQ(output_with({"-ewp"}), output_with({}));
}

TEST_F(Emulation, HoldsEachPairOfPipesToWhatPtxasKeeps) {
  const std::tuple<const char*, const char*, unsigned> pairs[] = {
      {"CS2R R6, SRZ", "MOV R4, R6", 2},
      {"MOV R6, R0", "IMAD.WIDE R8, R0, R0, R6", 3},
      {"MOV R6, R0", "REDUX UR4, R6", 4},
      {"VOTE.ANY R6, PT, PT", "MOV R4, R6", 4},
      {"VOTE.ANY R6, PT, PT", "FADD R4, R6, R6", 5},
      {"VOTE.ANY P0, PT", "VOTE.ANY R4, PT, P0", 13},
      {"IADD3 R6, P0, R0, R0, RZ", "DSETP.LT.AND P1, PT, R8, R8, P0", 6},
      {"HFMA2.MMA R6, R0, R0, R0", "MUFU.RCP R8, R6", 6},
      {"IMMA.8816.S8.S8 R6, R0.ROW, R0.COL, RZ", "MUFU.RCP R8, R6", 12},
  };
  for (const auto& [first, second, cycles] : pairs) {
    const auto hazards_after = [&, producer = first, consumer = second](unsigned stall) {
      return hazards_of(
          fmt::format("[B------:R-:W-:Y:S{:02}] {} ; {} ;", stall, producer, consumer));
    };
    EXPECT_MENTIONS(hazards_after(cycles - 1), fmt::format("needs {}", cycles)) << second;
    EXPECT_EQ(hazards_after(cycles), "");
  }
}

TEST_F(Emulation, ReportsAReadBeforeItsStallCountAllows) {
  EXPECT_EQ(hazards_of("[B------:R-:W-:Y:S04] FMUL R5, R0, R0 ; FADD R4, R5, R0 ;"), "");
  EXPECT_EQ(hazards_of("[B------:R-:W-:Y:S03] FMUL R5, R0, R0 ; FADD R4, R5, R0 ;"),
            "FADD reads R5 3 cycles after the FMUL at 0x30, which needs 4");
  EXPECT_MENTIONS(hazards_of("[B------:R-:W-:Y:S04] MOV R5, R0 ; FADD R4, R5, R0 ;"), "needs 5");
  EXPECT_MENTIONS(
      hazards_of("[B------:R-:W-:Y:S12] ISETP.LT.AND P0, PT, R0, 0x4, PT ; @P0 MOV R4, R0 ;"),
      "needs 13");
}

TEST_F(Emulation, ReportsAUseBeforeItsScoreboardAllows) {
  const std::string load = "[B------:R1:W0:Y:S04] LDG.E R5, [R2.64] ;";
  EXPECT_EQ(hazards_of(load + "[B0-----:R-:W-:Y:S04] MOV R4, R5 ;"), "");
  EXPECT_EQ(hazards_of(load + "[B-1----:R-:W-:Y:S04] MOV R4, R5 ;"),
            "MOV reads R5 without waiting for the LDG at 0x30 to write it");
  EXPECT_MENTIONS(hazards_of(load + "MOV R5, R0 ;"), "overwrites R5");
  EXPECT_MENTIONS(hazards_of(load + "MOV R2, R2 ;"), "overwrites R2");
  EXPECT_EQ(hazards_of(load + "[B-1----:R-:W-:Y:S04] MOV R2, R2 ;"), "");
}

TEST_F(Emulation, AWaitCoversEarlierInstructionsOfTheSameQueueOnly) {
  const std::string wait =
      "[B------:R-:W0:Y:S04] MUFU.RCP R6, R0 ; [B0-----:R-:W-:Y:S04] MOV R4, R5 ;";
  EXPECT_EQ(hazards_of("MUFU.RSQ R5, R0 ;" + wait), "");
  EXPECT_MENTIONS(hazards_of("LDG.E R5, [R2.64] ;" + wait), "reads R5");
  EXPECT_MENTIONS(hazards_of("S2R R5, SR_TID.Y ; [B------:R-:W0:Y:S04] S2R R6, SR_TID.X ;"
                             "[B0-----:R-:W-:Y:S04] MOV R4, R5 ;"),
                  "reads R5");
}

TEST_F(Emulation, StopsWhereACardWould) {
  EXPECT_MENTIONS(error_of("LDG.E R4, [R2.64+-0x4] ;"), "accumulators+0x30: thread 0");
  EXPECT_MENTIONS(error_of("LDG.E R4, [R2.64+0x1] ;"), "misaligned");
  EXPECT_MENTIONS(error_of("MOV R250, R0 ;"), "uses R250");
  EXPECT_MENTIONS(error_of("BRA 0x30 ;"), "not ended after 1000 instructions");
  EXPECT_MENTIONS(
      error_of("ISETP.LT.AND P0, PT, R0, 0x4, PT ; @P0 WARPSYNC 0xffffffff ; BAR.SYNC 0x0 ;"),
      "deadlock");
  EXPECT_MENTIONS(
      error_of("ISETP.LT.AND P0, PT, R0, 0x4, PT ; @P0 HMMA.1688.F32 R4, R8, R10, R4 ;"),
      "needs a whole warp");
}

TEST_F(Emulation, RefusesAnInstructionThatItLacksByName) {
  EXPECT_MENTIONS(error_of("IMMA.8832.S4.S4 R4, R8.ROW, R12.COL, R4 ;"),
                  "lacks the instruction IMMA.8832.S4.S4");
  EXPECT_MENTIONS(error_of("PRMT.F4E R4, R0, R0, R0 ;"), "lacks the instruction PRMT.F4E");
}

TEST_F(Emulation, ChecksTheLaunchAgainstTheKernel) {
  const Bytes cubin = compile(shared_kernel("registers_255"));
  emulator::Launch launch = shared_kernel_launch("registers_255", 1);
  launch.arguments[2] = value_of(1.0);
  EXPECT_MENTIONS(emulator::emulate(cubin, launch).error().cause, "parameter 3 has 4 bytes");
  launch.arguments.pop_back();
  EXPECT_MENTIONS(emulator::emulate(cubin, launch).error().cause, "takes 3 arguments");
  launch.block[1] = 2;
  EXPECT_MENTIONS(emulator::emulate(cubin, launch).error().cause, "1 to 128 threads");
}

TEST_F(Emulation, PrintsAndAssertsAsTheDriverDoes) {
  const Bytes cubin = compile(shared_kernel("syscalls"));
  emulator::Launch launch = shared_kernel_launch("syscalls", 1);
  launch.arguments[0] = buffer_of(std::vector<float>(1 << 16, 2));
  store(launch.arguments[0].data, 5 * sizeof(float), -1.0F);
  EXPECT_EQ(must(emulator::emulate(cubin, launch)).printed, "negative input 2.000000 at 5\n");
  store(launch.arguments[0].data, 8192 * sizeof(float), -1.0F);
  EXPECT_MENTIONS(emulator::emulate(cubin, launch).error().cause,
                  "the assertion `b > 0.0f` has failed");
}

TEST_F(Emulation, ADamagedCubinNeverCrashesIt) {
  const Bytes cubin = compile(shared_kernel("recursion"));
  emulator::Launch launch = shared_kernel_launch("recursion", 1);
  launch.block[0] = 32;
  launch.max_instructions = 2000;
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    Bytes damaged = cubin;
    for (int flip = 0; flip < 8; ++flip) damaged[random() % damaged.size()] ^= 1 << random() % 8;
    refused += !emulator::emulate(damaged, launch);
  }
  EXPECT_GT(refused, 0);
}

TEST(LaunchFile, DescribesValuesAndBuffers) {
  const emulator::Launch launch =
      must(emulator::read_launch("\xef\xbb\xbf"
                                 R"({
    "version": 1, "kernel": "k", "grid": [2, 3], "block": 64, "shared_bytes": 16, "arguments": [
      {"type": "u64", "value": 18446744073709551615},
      {"type": "i16", "value": [1, -2]},
      {"name": "a \"b\"", "type": "f32", "count": 3, "values": [0.1, "-inf"]},
      {"type": "u8", "count": 2},
      {"type": "i32", "count": 1, "random": [7, 8]}]})"));
  EXPECT_EQ(launch.grid, (emulator::Extent{2, 3, 1}));
  EXPECT_EQ(launch.shared_bytes, 16U);
  EXPECT_EQ(launch.arguments[0].data, Bytes(8, 0xff));
  EXPECT_EQ(launch.arguments[1].data, (Bytes{1, 0, 0xfe, 0xff}));
  EXPECT_EQ(emulator::buffers_to_json(launch.arguments), R"({"version": 1, "buffers": [
  {"name": "a \"b\"", "type": "f32", "values": [0.1, "-inf", 0.1]},
  {"name": "argument 4", "type": "u8", "values": [0, 0]},
  {"name": "argument 5", "type": "i32", "values": [7]}
]}
)");
}

TEST(LaunchFile, TakesWholeNumbersHoweverTheyAreSpelt) {
  const emulator::Launch launch = must(emulator::read_launch(
      R"({"kernel": "k", "grid": 1, "block": 64.0, "max_instructions": 1e9})"));
  EXPECT_EQ(launch.block[0], 64U);
  EXPECT_EQ(launch.max_instructions, 1000000000U);
  EXPECT_FALSE(emulator::read_launch(R"({"kernel": "k", "grid": 1.5, "block": 1})"));
}

TEST(LaunchFile, SaysWhatIsWrong) {
  const auto cause = [](const std::string& text) {
    const auto launch = emulator::read_launch(text);
    return launch ? "no error" : launch.error().cause;
  };
  const auto with_argument = [&](const std::string& argument) {
    return cause(R"({"kernel": "k", "grid": 1, "block": 1, "arguments": [)" + argument + "]}");
  };
  EXPECT_MENTIONS(cause("{\n\"kernel\" 1}"), "line 2");
  EXPECT_MENTIONS(cause(std::string(100000, '[') + std::string(100000, ']')), "nested too deeply");
  EXPECT_MENTIONS(cause(R"({"version": 2})"), "version");
  EXPECT_MENTIONS(cause(R"({"kernel": "k", "blocks": 1})"), "no key \"blocks\"");
  EXPECT_MENTIONS(cause(R"({"kernel": "k", "grid": 0, "block": 1})"), "\"grid\" must be");
  EXPECT_MENTIONS(with_argument(R"({"type": "float", "value": 1})"), "argument 1: \"type\"");
  EXPECT_MENTIONS(with_argument(R"({"type": "u8", "value": 256})"), "not a number of its type");
  EXPECT_MENTIONS(with_argument(R"({"type": "i32", "value": 0.5})"), "not a number of its type");
  EXPECT_MENTIONS(with_argument(R"({"type": "f32", "count": 99999999999})"), "\"count\" must be");
  EXPECT_MENTIONS(with_argument(R"({"type": "f32", "value": 1, "count": 1})"), "it needs");
  EXPECT_MENTIONS(with_argument(join(std::vector<std::string_view>(200000, "{}"), ",")),
                  "more than 32764 arguments");
}

}  // namespace
}  // namespace ffmafix::test
