#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rewriter/check/check.hpp"
#include "rewriter/isa/decode.hpp"
#include "rewriter/promises.hpp"
#include "rewriter/support/file.hpp"
#include "tests/rewriter/check/rewrites/faults.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::check {
namespace {

using test::must;

/// The check must also find as many exact sequences as the translator says that it wrote.
void expect_accepted(ByteView original, Mode mode, const std::string& name) {
  SCOPED_TRACE(fmt::format("{} in mode {}", name, name_of(mode)));
  const Result<Translation> translation =
      translate(original, {.mode = mode, .rules = {Rule::ffma, Rule::dp4a}});
  ASSERT_TRUE(translation) << describe(translation.error());
  const auto summary =
      verify(original, translation->cubin, 1, must(promises_of(std::nullopt, original)));
  ASSERT_TRUE(summary) << describe(summary.error());
  unsigned replaced = 0;
  for (const KernelReport& kernel : translation->report.kernels)
    replaced += kernel.ffma_split + kernel.ffma_exact;
  EXPECT_EQ(summary->split + summary->exact + summary->bounded + summary->deleted, replaced);
}

class CheckOfRewrites : public testing::TestWithParam<test::ToolkitChoice> {};

TEST_P(CheckOfRewrites, AcceptsTheSharedKernels) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::toolkit_of(GetParam()));
  const std::vector<test::Source> sources = test::shared_kernels();
  test::parallel_for(sources.size(), [&](std::size_t i) {
    // The corpus tests translate, and so check, every combination; a sample takes the targets in
    // turn.
    const std::vector<std::string> targets = toolkit.targets();
    for (std::size_t t = 0; t < targets.size(); ++t) {
      if (!sources[i].supports(targets[t]) || (!test::full_sweep() && i % targets.size() != t))
        continue;
      const Bytes cubin = must(test::compile_cubin(toolkit, sources[i], {.target = targets[t]}));
      for (const Mode mode : test::kModes)
        expect_accepted(cubin, mode, sources[i].name + " for " + targets[t]);
    }
  });
}

TEST_P(CheckOfRewrites, AcceptsDebugAndRelocatableBuildsAndSecondRewrites) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::toolkit_of(GetParam()));
  std::vector<test::Source> sources = test::shared_kernels();
  if (!test::full_sweep())
    sources = {test::shared_kernel("separate_function"), test::shared_kernel("switch_table")};
  for (const test::Source& source : sources) {
    for (const char* target : {"sm_80", "sm_90"}) {
      for (const char* flag : {"-G", "-rdc=true"}) {
        if (!source.supports(target)) continue;
        const Bytes cubin = must(test::compile_cubin(toolkit, source, {target, {flag}, false}));
        const std::string name = fmt::format("{} for {} with {}", source.name, target, flag);
        for (const Mode mode : {Mode::split, Mode::exact}) expect_accepted(cubin, mode, name);
        expect_accepted(test::rewritten(cubin, Mode::throttled), Mode::exact, name + ", again");
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CheckOfRewrites, testing::ValuesIn(test::kToolkitChoices));

TEST(CheckOfVendorRewrites, AcceptsEveryMode) {
  FFMAFIX_NEED(const auto paths, test::vendor_cubins(4 << 20));
  test::parallel_for(paths.size(), [&](std::size_t i) {
    for (const Mode mode : test::kModes) expect_accepted(must(read_file(paths[i])), mode, paths[i]);
  });
}

/// Why a cubin does not behave like the faultless one in the emulator; empty if it does.
std::string harm_of(ByteView faulty, ByteView faultless, const emulator::Launch& launch) {
  const Result<emulator::Run> run = emulator::emulate(faulty, launch);
  if (!run) return describe(run.error());
  if (!run->hazards.empty()) return run->hazards.front().text;
  return test::bit_differences(test::emulated_output(faultless, launch),
                               test::elements_of(run->arguments[1]));
}

TEST(PlantedFaults, AreCaughtOrShownHarmless) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::older_toolkit());
  const std::string kernels[] = {
      "div_sqrt",          "early_exits",    "function_pointer", "launch_bounds",   "local_frame",
      "loop_branch",       "noinline_calls", "operand_forms",    "predication",     "recursion",
      "separate_function", "switch_table",   "switch_tree",      "warp_collectives"};
  const std::string targets[] = {"sm_70", "sm_75", "sm_80", "sm_86", "sm_90"};
  const unsigned wanted = test::full_sweep() ? 20'000 : 1000;
  std::mt19937 dice(1);
  std::array<unsigned, std::size(kFaultNames)> planted{}, accepted{};
  for (unsigned count = 0; count < wanted;) {
    const std::string& kernel = kernels[dice() % std::size(kernels)];
    const Bytes original = must(test::compile_cubin(
        toolkit, test::shared_kernel(kernel), {.target = targets[dice() % std::size(targets)]}));
    Bytes rewritten = test::rewritten(original, test::kModes[dice() % std::size(test::kModes)]);
    // A fault may stay within the bound of a cheap form, and still change bits.
    if (!verify(original, rewritten)) rewritten = test::rewritten(original, Mode::exact);
    for (unsigned kind = 0; kind < planted.size() && count < wanted; ++kind) {
      const std::optional<Planted> fault = plant(rewritten, Fault(kind), dice);
      if (!fault) continue;
      ++count, ++planted[kind];
      if (!verify(original, fault->cubin)) continue;
      ++accepted[kind];
      EXPECT_EQ(harm_of(fault->cubin, rewritten, test::shared_kernel_launch(kernel, 1)), "")
          << fault->description;
    }
  }
  for (unsigned kind = 0; kind < planted.size(); ++kind) {
    fmt::print("{}: {} planted, {} accepted as harmless\n", kFaultNames[kind], planted[kind],
               accepted[kind]);
    EXPECT_GT(planted[kind], 2 * accepted[kind]) << kFaultNames[kind];
  }
}

TEST(PlantedFaults, InSpillsWithoutAStackPointerAreCaughtOrHarmless) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
  const Bytes original = test::without_stack_pointer(must(test::compile_cubin(
      toolkit, test::read_source(test::repository_path("tests/gpu/kernels/crowded.cu")),
      {"sm_80"})));
  const Bytes rewritten = test::rewritten(original, Mode::split);
  const emulator::Launch launch = test::shared_kernel_launch("crowded", 1);
  unsigned refused = 0;
  // Every bit below the control bits, of each instruction that names the stack.
  for (unsigned bit = 0; bit < isa::kControl.first; ++bit) {
    for (const isa::Opcode opcode : {isa::Opcode::uldc, isa::Opcode::stl, isa::Opcode::ldl}) {
      bool is_first = true;
      const Bytes faulty = test::with_each_word(rewritten, [&](isa::Word word) {
        const bool named = isa::decode_effects(isa::Arch::sm_80, word)->opcode == opcode;
        return named && std::exchange(is_first, false) ? word ^ isa::Word{1} << bit : word;
      });
      if (verify(original, faulty)) {
        EXPECT_EQ(harm_of(faulty, rewritten, launch), "")
            << isa::mnemonic_of(opcode) << " bit " << bit;
      } else {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 2 * isa::kControl.first);
}

// Ordinary inputs would hide most faults in an exact sequence, so these get the GPU tests'
// operands.
TEST(PlantedFaults, InAnExactSequenceAreCaughtOrHarmlessOnHardOperands) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
  const auto compile = [&](const test::Source& source) {
    return must(test::compile_cubin(toolkit, source, {"sm_80"}));
  };
  const Bytes original = compile({"fused", R"(
      extern "C" __global__ void fused(const float3* in, float* out, int, float) {
        const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = fmaf(in[i].x, in[i].y, in[i].z);
      })"});
  const Bytes rewritten = test::rewritten(original, Mode::exact);
  const Bytes triples =
      compile(test::read_source(test::repository_path("tests/gpu/kernels/triples.cu")));
  const emulator::Launch launch = test::form_launch(triples, {.kernel = "fused"}, 1 << 14);
  std::mt19937 dice(2);
  const unsigned count = test::full_sweep() ? 6000 : 300;
  unsigned accepted = 0;
  for (unsigned i = 0; i < count; ++i) {
    const Planted fault =
        plant(rewritten, i % 2 == 0 ? Fault::operand : Fault::modifier, dice).value();
    if (!verify(original, fault.cubin)) continue;
    ++accepted;
    EXPECT_EQ(harm_of(fault.cubin, rewritten, launch), "") << fault.description;
  }
  fmt::print("{} planted, {} accepted as harmless\n", count, accepted);
}

}  // namespace
}  // namespace ffmafix::check
