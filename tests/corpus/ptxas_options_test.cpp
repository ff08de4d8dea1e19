// Valid code with the rarer tables and instructions that some options and intrinsics bring.

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/isa/flow.hpp"
#include "tests/corpus/corpus_fixture.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

class RareCode : public testing::Test {
 protected:
  void SetUp() override { FFMAFIX_NEED(toolkit_, newest_toolkit()); }

  /// `mark` is what cuobjdump prints of the rare part, before and after.
  void expect_rewritten(const Source& source, const Build& build, std::string_view mark) const {
    SCOPED_TRACE(source.name + " " + build.target);
    const auto dump = [&](const Bytes& cubin) {
      const TemporaryFolder folder;
      return must(output_of({.words = {must(toolkit_.tool("cuobjdump")), "-elf", "-sass",
                                       folder.write("k.cubin", as_text(cubin))}}));
    };
    const Bytes stock = must(compile_cubin(toolkit_, source, build));
    EXPECT_GT(count_ffma(stock), 0U);
    EXPECT_EQ(count_ffma(rewritten(stock, Mode::safe)), 0U);
    const std::string after = dump(rewritten(stock, Mode::exact));
    EXPECT_GT(count_of(after, mark), 0U) << mark;
    EXPECT_EQ(count_of(after, " FFMA"), 0U);
  }

  Toolkit toolkit_;
};

TEST_F(RareCode, TextureGradientsUnderDebug) {
  expect_rewritten(fault_source("texture_gradient"), {"sm_80", {"-G"}}, "SAM_REGION_STACK_SIZE");
}

TEST_F(RareCode, SpillsToSharedMemory) {
  expect_rewritten(fault_source("shared_spills"), {"sm_86"}, "SHARED_SCRATCH");
}

TEST_F(RareCode, ThePendingCountOfABarrier) {
  expect_rewritten(fault_source("pending_count"), {"sm_90"}, "RPCMOV");
}

TEST_F(RareCode, CompilerAnnotations) {
  const Build annotated{"sm_80", {"-Xptxas=--compiler-annotations", "-Xptxas=-maxrregcount=24"}};
  expect_rewritten(shared_kernel("accumulators"), annotated, "FunctionInfo");
  const Source loop{"loop",
                    "__global__ void k(float* o, int n) {"
                    "  for (int j = 0; j < n && o[0] <= 3; ++j) {"
                    "    o[0] /= o[j];"
                    "    __syncthreads();"
                    "  }"
                    "}"};
  expect_rewritten(loop, {"sm_86", {"-Xptxas=--compiler-annotations"}}, "InstructionInfo");
}

TEST_F(RareCode, SanitizerChecks) {
  for (const char* target : {"sm_75", "sm_90"}) {
    for (const char* kernel : {"div_sqrt", "syscalls", "separate_function"}) {
      expect_rewritten(shared_kernel(kernel), {target, {"-Xptxas=--sanitize=memcheck"}, false},
                       "LEPC");
    }
  }
}

TEST_F(RareCode, AStackCanaryStillNamesItsTrap) {
  constexpr std::uint8_t kCanaryTraps = 0x57;
  const Build guarded{"sm_80", {"--device-stack-protector=true"}};
  const cubin::Cubin file = must(cubin::read(rewritten(
      must(compile_cubin(toolkit_, shared_kernel("local_frame"), guarded)), Mode::exact)));
  const cubin::Section& info =
      file.sections[cubin::find_section(file, ".nv.info.local_frame").value()];
  const auto records = must(cubin::read_attributes(info));
  const auto traps = std::ranges::find(records, kCanaryTraps, &cubin::Attribute::code);
  ASSERT_NE(traps, records.end());
  const auto word = load<isa::Word>(file.sections[info.header.sh_info].data, traps->word(0));
  EXPECT_EQ(isa::flow_of(isa::Arch::sm_80, word.value()), isa::Flow::trap);
}

// A separate function cannot take more registers.
TEST_F(RareCode, DrainingCodeSpills) {
  const Source source{"logs",
                      "extern \"C\" __global__ void logs(const float* in, float* out, int) {"
                      "  out[threadIdx.x] = log2f(in[threadIdx.x]);"
                      "}"};
  const Bytes stock = must(compile_cubin(toolkit_, source, {"sm_90", {"-G"}}));
  const Translation exact = must(translate(stock, {.mode = Mode::exact}));
  EXPECT_GT(report_of(exact, "log2f").spill_bytes, 0U);
  const emulator::Launch launch = shared_kernel_launch(source.name, 1);
  EXPECT_EQ(bit_differences(emulated_output(stock, launch), emulated_output(exact.cubin, launch)),
            "");
}

TEST(UnoptimisedCode, HasNoOrdinaryFfma) {
  for (const ToolkitChoice choice : {ToolkitChoice::older, ToolkitChoice::newest}) {
    FFMAFIX_NEED(const Toolkit toolkit, toolkit_of(choice));
    const auto split_in_safe = [&](const char* level) {
      const Bytes stock =
          must(compile_cubin(toolkit, shared_kernel("loop_branch"), {"sm_80", {level}}));
      return report_of(must(translate(stock, {})), "loop_branch").ffma_split;
    };
    EXPECT_EQ(split_in_safe("-Xptxas=-O0"), 0U);
    EXPECT_GT(split_in_safe("-Xptxas=-O1"), 0U);
  }
}

TEST(LowRegisterCap, PointersAndVirtualCallsKeepTheirResults) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  const Build capped{.flags = {"-maxrregcount=24"}};
  const auto cases = cases_on_every_target(toolkit, {fault_source("low_register_cap")}, capped);
  check_compiled(
      toolkit,
      sample_of(cases, 3, [](const CompileCase& each) { return each.build.target == "sm_80"; }),
      [](const Bytes& stock, auto) {
        const Bytes safe = rewritten(stock, Mode::safe), exact = rewritten(stock, Mode::exact);
        for (const char* kernel : {"k_simpson", "k_ray"}) {
          const emulator::Launch launch = shared_kernel_launch(kernel, 1);
          const std::vector<float> expected = emulated_output(stock, launch);
          constexpr auto kDefective = emulator::Ffma::defective;
          EXPECT_EQ(bit_differences(expected, emulated_output(exact, launch, kDefective)), "");
          EXPECT_EQ(differences_beyond(1e-4, expected, emulated_output(safe, launch, kDefective)),
                    "");
        }
      });
}

}  // namespace
}  // namespace ffmafix::test
