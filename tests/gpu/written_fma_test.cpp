// A written fmaf keeps its single rounding through the wrapper, on the card.

#include <deque>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/support/rewriting/wrapped.hpp"
#include "tests/support/rewriting/written_fma_cases.hpp"

namespace ffmafix::test {
namespace {

std::vector<emulator::Argument> arguments_after(ByteView cubin, const emulator::Launch& launch) {
  std::vector<emulator::Argument> arguments = launch.arguments;
  const gpu::Module module(cubin);
  std::deque<gpu::Buffer> buffers;
  std::deque<gpu::Address> addresses;
  std::vector<void*> pointers;
  for (emulator::Argument& argument : arguments) {
    void* pointer = argument.data.data();
    if (argument.is_buffer)
      pointer = &addresses.emplace_back(buffers.emplace_back(argument.data).address());
    pointers.push_back(pointer);
  }
  module.launch_packed(launch.kernel, {launch.grid[0], launch.block[0]}, pointers.data());
  for (auto buffer = buffers.begin(); emulator::Argument & argument : arguments) {
    if (argument.is_buffer) argument.data = (buffer++)->read_all<std::uint8_t>();
  }
  return arguments;
}

using WrittenFma = GpuTest;

TEST_P(WrittenFma, RoundsOnceThroughTheWrapper) {
  if (toolkit_.nvcc.empty()) GTEST_SKIP() << "the wrapper needs an installed toolkit";
  FFMAFIX_SKIP_WITHOUT_GPU();
  const Source source = written_fma_source();
  const Build throttled{target_, {"--ffmafix-mode=throttled"}};
  const Bytes cubins[] = {compile(source), must(compile_wrapped(toolkit_, source, {target_})).cubin,
                          must(compile_wrapped(toolkit_, source, throttled)).cubin};
  expect_no_complaints(
      {"stock", "safe", "throttled"}, std::chrono::seconds(30),
      [&](std::size_t i) { return wrong_written_fmas(cubins[i], arguments_after); });
}

FFMAFIX_WITH_BOTH_TOOLKITS(WrittenFma);

}  // namespace
}  // namespace ffmafix::test
