// A whole rule, in one file and one row: the example of docs/translator.md.

#include <gtest/gtest.h>

#include <climits>

#include "rewriter/isa/instruction.hpp"
#include "rewriter/rules/fragment/plan.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::test {
namespace {

using isa::Reg;

bool is_iabs(isa::Word word) { return isa::kOperation.get(word) == 0x013; }

/// |x| = max(x, -x). `kLarger` is only there for the test of the check.
template <bool kLarger>
void replace_iabs(rules::Plan& plan) {
  const isa::Arch arch = plan.function.arch;
  const auto negate = [&](Reg dest, isa::Source x) {
    return *isa::encode(arch, "IADD3", {dest, Reg::zero, -x, Reg::zero});
  };
  const auto larger = [&](Reg dest, isa::Source a, isa::Source b) {
    return *isa::encode(arch, "IMNMX", {dest, a, b, isa::Condition(isa::Pred::always, kLarger)});
  };
  for (const ir::Block& block : plan.function.blocks) {
    for (const ir::Instruction& iabs : block.instructions) {
      if (!is_iabs(iabs.word)) continue;
      const auto operands = isa::decode(arch, iabs.word)->operands;
      if (operands[1].kind != isa::OperandKind::reg) continue;
      const rules::Value x = operands[1].reg;
      rules::Fragment f(arch);
      f.give(operands[0].reg, f.emit(larger, x, f.emit(negate, x)));
      plan.add({*iabs.origin, std::move(f), rules::Fidelity::same_bits});
    }
  }
}

constexpr RuleRow kToyRule[] = {
    {.name = "iabs", .instruction = "IABS", .matches = is_iabs, .replace = replace_iabs<true>}};
constexpr RuleRow kWrongRule[] = {
    {.name = "iabs", .instruction = "IABS", .matches = is_iabs, .replace = replace_iabs<false>}};

class ToyRule : public testing::Test {
 protected:
  void SetUp() override {
    Toolkit toolkit;
    FFMAFIX_NEED(toolkit, default_toolkit());
    const Source source{"toy", R"(extern "C" __global__ void toy(const int* in, float* out) {
      const int x = in[threadIdx.x];
      out[threadIdx.x] = __int2float_rn(abs(x) ^ abs(x + 5)) * 3.0f + 1.0f;
    })"};
    stock_ = must(compile_cubin(toolkit, source, {.target = "sm_80"}));
  }

  Bytes stock_;
};

TEST_F(ToyRule, ReplacesItsInstructionBesideTheOtherRules) {
  const Bytes cubin = must(translate(stock_, {}, 1, {}, kToyRule)).cubin;
  EXPECT_GT(count_words(stock_, is_iabs), 0U);
  EXPECT_EQ(count_words(cubin, is_iabs), 0U);
  EXPECT_EQ(count_ffma(cubin), 0U);
  const std::vector<int> inputs{0, 1, -1, -5, -3, 1000, -1000, INT_MIN};
  emulator::Launch launch{
      .kernel = "toy",
      .block = {unsigned(inputs.size()), 1, 1},
      .arguments = {buffer_of(inputs), buffer_of(std::vector<float>(inputs.size()))}};
  EXPECT_EQ(emulated_output(cubin, launch), emulated_output(stock_, launch));
}

TEST_F(ToyRule, IsHeldToItsPromise) {
  const Result<Translation> translation = translate(stock_, {}, 1, {}, kWrongRule);
  ASSERT_FALSE(translation);
  EXPECT_NE(translation.error().cause.find("independent check"), std::string::npos);
}

}  // namespace
}  // namespace ffmafix::test
