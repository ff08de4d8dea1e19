#include <numeric>

#include <gtest/gtest.h>

#include "rewriter/emulator/tensor_arithmetic.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/matrix_forms.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::test {
namespace {

class TensorEmulation : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { FFMAFIX_NEED(toolkit_, default_toolkit()); }

  Bytes compile(const Source& source) const {
    return must(compile_cubin(toolkit_, source, {GetParam()}));
  }

  std::vector<float> run_on_tiles(emulator::Launch launch) const {
    launch.block[0] = 32;
    return emulated_output(
        compile(read_source(repository_path("tests/gpu/kernels/matrix_tiles.cu"))), launch);
  }

  Toolkit toolkit_;
};

TEST_P(TensorEmulation, EveryDenseFormAgreesWithAPlainLoop) {
  const Bytes cubin = compile(matrix_source());
  for (const MatrixForm& form : matrix_forms()) {
    if (!form.exists_on(GetParam())) continue;
    for (const Elements elements : {Elements::moderate, Elements::extreme}) {
      const emulator::Launch launch = matrix_launch(form, 32, elements);
      const Bytes out = buffer_of(emulated_output(cubin, launch)).data;
      EXPECT_EQ(matrix_errors(form, launch, out), "") << form.kernel();
      EXPECT_NE(matrix_errors(form, launch, Bytes(out.size())), "") << form.kernel();
    }
  }
}

TEST_P(TensorEmulation, WmmaMultipliesMatrices) {
  for (const char* kernel : {"multiply_halves", "multiply_bytes"}) {
    const emulator::Launch launch = shared_kernel_launch(kernel, 1);
    const std::vector<float> in = elements_of(launch.arguments[0]);
    std::vector<float> expected(in.size());
    for (unsigned i = 0; i < 256; ++i) {
      for (unsigned k = 0; k < 16; ++k)
        expected[i] += float(int(8 * in[i / 16 * 16 + k]) * int(8 * in[256 + k * 16 + i % 16]));
    }
    EXPECT_TRUE(run_on_tiles(launch) == expected) << kernel;
  }
}

TEST_P(TensorEmulation, TilesAreMovedRowByRowOrTransposed) {
  std::vector<std::uint16_t> numbers(256);
  std::iota(numbers.begin(), numbers.end(), 0);
  emulator::Launch launch = shared_kernel_launch("move_tiles", 1);
  launch.arguments[0] = buffer_of(numbers);
  const auto out = elements_of<std::uint16_t>(buffer_of(run_on_tiles(launch)));
  constexpr unsigned kSources[] = {0, 0, 1, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1}, kFirstTransposed = 7;
  for (unsigned i = 0; i < 64 * std::size(kSources); ++i) {
    unsigned row = i / 8 % 8, column = i % 8;
    if (i / 64 >= kFirstTransposed) std::swap(row, column);
    ASSERT_EQ(out[i], 64 * kSources[i / 64] + 8 * (7 - row) + column) << "in tile " << i / 64;
  }
}

INSTANTIATE_TEST_SUITE_P(, TensorEmulation, testing::Values("sm_75", "sm_80", "sm_86", "sm_90"),
                         [](const auto& each) { return std::string(each.param); });

/// `c` plus `count` times the product of two TF32 values.
float tf32_sum(isa::Arch arch, unsigned count, float a, float b, float c) {
  using emulator::TensorFormat;
  const auto bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
  return std::bit_cast<float>(emulator::tensor_dot_product(
      arch, TensorFormat::tf32, TensorFormat::f32, std::vector(count, bits(a)),
      std::vector(count, bits(b)), bits(c)));
}

TEST(TensorArithmetic, CutsFactorsTermsAndTheSum) {
  using isa::Arch;
  EXPECT_EQ(tf32_sum(Arch::sm_80, 1, 1 + 0x1.8p-10F, 1, 0), 1 + 0x1p-10F);
  EXPECT_EQ(tf32_sum(Arch::sm_80, 3, 0x1p-24F, 1, 1), 1 + 0x1p-23F);
  EXPECT_EQ(tf32_sum(Arch::sm_80, 4, 0x1p-25F, 1, 1), 1);
  EXPECT_EQ(tf32_sum(Arch::sm_90, 4, 0x1p-25F, 1, 1), 1 + 0x1p-23F);
  EXPECT_EQ(tf32_sum(Arch::sm_90, 2, 0x1p127F, 1, 0), HUGE_VALF);
}

}  // namespace
}  // namespace ffmafix::test
