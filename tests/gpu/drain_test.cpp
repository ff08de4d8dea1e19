// What a stall of 0 does on the card, since the translator, the check and the emulator rely on it.

#include <fmt/core.h>

#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/parse.hpp"
#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"

namespace ffmafix::test {
namespace {

std::string stalling(unsigned cycles, std::string_view instruction) {
  return fmt::format("[B------:R-:W-:{}:S{:02}] {};", cycles == 1 ? '-' : 'Y', cycles, instruction);
}

/// Runs `middle` in the place of a compiled kernel's code, and returns the R8 that it leaves.
/// R2 points to a 7, R4 holds 2.0 and R6 and R8 hold 0.
unsigned result_of(const Bytes& host, const std::string& middle) {
  std::string text;
  for (const char* line : {"LDC.64 R2, c[0x0][0x210]", "ULDC.64 UR4, c[0x0][0x208]",
                           "MOV R4, 0x40000000", "MOV R6, RZ", "MOV R8, RZ"}) {
    text += stalling(0, line);
  }
  text += middle + stalling(0, "STG.E desc[UR4][R2.64], R8") + stalling(0, "EXIT");
  Bytes cubin = host;
  const cubin::Cubin file = must(cubin::read(host));
  std::size_t at = std::ranges::find_if(file.sections, cubin::is_code)->header.sh_offset;
  for (const isa::Word word : must(isa::assemble(isa::Arch::sm_90, text)))
    store(cubin, std::exchange(at, at + isa::kWordBytes), word);
  const gpu::Buffer buffer(std::vector<unsigned>{7});
  gpu::Module(cubin).launch("accumulators", {1, 32}, buffer.address(), buffer.address(), 0);
  return buffer.read<unsigned>();
}

class Drain : public GpuTest {};

TEST_P(Drain, WaitsBeforeAndAfterItsInstructionWithoutAScoreboard) {
  if (target_ != "sm_90") GTEST_SKIP() << "this test is written in the assembly of sm_90";
  const Bytes host = compile(shared_kernel("accumulators"));
  FFMAFIX_SKIP_WITHOUT_GPU();
  const std::vector<std::string> producers = {"LDG.E R6, desc[UR4][R2.64]", "MUFU.RCP R6, R4",
                                              "FADD R6, R4, R4"};
  constexpr unsigned kResults[] = {7, 0x3f000000, 0x40800000};
  expect_no_complaints(producers, std::chrono::seconds(8), [&](std::size_t i) -> std::string {
    const auto arrives = [&](unsigned stall, const std::string& between, unsigned reader_stall) {
      return result_of(host, stalling(stall, producers[i]) + between +
                                 stalling(reader_stall, "MOV R8, R6")) == kResults[i];
    };
    if (arrives(1, "", 1)) return "the result arrives without a drain too";
    if (!arrives(0, "", 1)) return "a drain does not wait for its own result";
    if (!arrives(1, "", 0)) return "a drain does not wait before its issue";
    return arrives(1, stalling(0, "NOP"), 1) ? "" : "a drain does not wait for others";
  });
}

INSTANTIATE_TEST_SUITE_P(, Drain, testing::Values(ToolkitChoice::user),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ffmafix::test
