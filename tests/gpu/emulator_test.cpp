// The emulator against the installed GPU, on stock code.

#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/matrix_forms.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

constexpr std::chrono::seconds kLimit(30);

/// The same as `emulated_output`, for a launch with two buffers and one or two values.
std::vector<float> gpu_output(ByteView cubin, const emulator::Launch& launch) {
  const auto& arguments = launch.arguments;
  const gpu::Module module(cubin);
  const gpu::Buffer in(arguments[0].data), out(arguments[1].data);
  module.launch(launch.kernel, {launch.grid[0], launch.block[0]}, in.address(), out.address(),
                *load<std::uint32_t>(arguments[2].data, 0),
                *load<std::uint32_t>(arguments.back().data, 0));
  return out.read_all<float>();
}

bool uses_mufu(ByteView cubin) {
  constexpr unsigned kMufu = 0x108;
  return count_words(cubin, [](isa::Word word) { return isa::kOperation.get(word) == kMufu; }) > 0;
}

using Emulator = GpuTest;

TEST_P(Emulator, AgreesWithTheGpuOnTheSharedKernels) {
  std::vector<Source> sources = shared_kernels();
  sources.push_back(read_source(repository_path("tests/gpu/kernels/instruction_mix.cu")));
  std::vector<std::string> names;
  std::vector<Bytes> cubins;
  for (const Source& source : sources) {
    if (!can_run(source)) continue;
    names.push_back(source.name);
    cubins.push_back(compile(source));
  }
  FFMAFIX_SKIP_WITHOUT_GPU();
  const std::size_t passed = expect_no_complaints(names, kLimit, [&](std::size_t i) {
    const emulator::Launch launch = shared_kernel_launch(names[i], 4);
    const auto expected = gpu_output(cubins[i], launch),
               actual = emulated_output(cubins[i], launch);
    return uses_mufu(cubins[i]) ? differences_beyond(1e-5, expected, actual)
                                : bit_differences(expected, actual);
  });
  fmt::print("{} of {} kernels agree; the {} without MUFU must do so in every bit\n", passed,
             names.size(), std::ranges::count(cubins, false, uses_mufu));
}

TEST_P(Emulator, AgreesWithTheGpuOnFfmaInEverySetting) {
  const FfmaForms all = ffma_forms();
  const Bytes stock = compile(all.source);
  const Bytes triples = compile(read_source(repository_path("tests/gpu/kernels/triples.cu")));
  FFMAFIX_SKIP_WITHOUT_GPU();
  const emulator::Launch launch = form_launch(triples, all.forms.front(), 1 << 17);
  const std::vector<FfmaSetting> settings = ffma_settings();
  std::vector<std::string> names(settings.size());
  std::ranges::transform(settings, names.begin(), &FfmaSetting::name);
  expect_no_complaints(names, kLimit, [&](std::size_t i) {
    const Bytes cubin = settings[i].apply_to(stock);
    return bit_differences(gpu_output(cubin, launch), emulated_output(cubin, launch));
  });
}

TEST_P(Emulator, AgreesWithTheGpuOnEveryMatrixForm) {
  std::vector<MatrixForm> forms = matrix_forms();
  std::erase_if(forms, [&](const MatrixForm& form) { return !form.exists_on(target_); });
  if (forms.empty()) GTEST_SKIP() << target_ << " has none of them";
  const Bytes cubin = compile(matrix_source());
  FFMAFIX_SKIP_WITHOUT_GPU();
  std::vector<std::string> names;
  for (const MatrixForm& form : forms) {
    for (const char* elements : {" moderate", " extreme"})
      names.push_back(form.kernel() + elements);
  }
  expect_no_complaints(names, kLimit, [&](std::size_t i) {
    const MatrixForm& form = forms[i / 2];
    const emulator::Launch launch = matrix_launch(form, 1024, Elements(i % 2));
    const std::vector<float> expected = gpu_output(cubin, launch);
    const std::string errors = matrix_errors(form, launch, buffer_of(expected).data);
    return (errors.empty() ? "" : "on the GPU " + errors + "; ") +
           bit_differences(expected, emulated_output(cubin, launch));
  });
}

TEST_P(Emulator, AgreesWithTheGpuOnTheMovesOfTiles) {
  const Source source = read_source(repository_path("tests/gpu/kernels/matrix_tiles.cu"));
  if (!can_run(source)) GTEST_SKIP() << target_ << " has none of them";
  const Bytes cubin = compile(source);
  FFMAFIX_SKIP_WITHOUT_GPU();
  const std::vector<std::string> names = {"move_tiles", "multiply_halves", "multiply_bytes"};
  expect_no_complaints(names, kLimit, [&](std::size_t i) {
    emulator::Launch launch = shared_kernel_launch(names[i], 1);
    launch.block[0] = 32;
    return bit_differences(gpu_output(cubin, launch), emulated_output(cubin, launch));
  });
}

FFMAFIX_WITH_BOTH_TOOLKITS(Emulator);

}  // namespace
}  // namespace ffmafix::test
