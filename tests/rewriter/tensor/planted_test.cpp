// The check against wrong lowerings. The emulator says which changes of a right one matter.

#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rewriter/check/check.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/matrix_forms.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::test {
namespace {

/// The source with one form alone.
Source source_of(const MatrixForm& form) {
  Source source = matrix_source();
  const std::size_t first = source.text.find("#if __CUDA_ARCH__");
  const std::size_t own = source.text.find("MATRIX_KERNEL(" + form.kernel() + ',');
  source.text =
      source.text.substr(0, first) + source.text.substr(own, source.text.find('\n', own) + 1 - own);
  return source;
}

bool computes(const Bytes& cubin, const MatrixForm& form) {
  return std::ranges::all_of(
      std::array{Elements::moderate, Elements::extreme}, [&](Elements elements) {
        const emulator::Launch launch = matrix_launch(form, 16, elements);
        const auto outcome = emulator::emulate(cubin, launch);
        return outcome && outcome->hazards.empty() &&
               matrix_errors(form, launch, outcome->arguments[1].data).empty();
      });
}

struct PlantedCase {
  const char* target;
  MatrixForm form;
};

TEST(WrongLowering, IsRejected) {
  Toolkit toolkit;
  FFMAFIX_NEED(toolkit, default_toolkit());
  const PlantedCase cases[] = {
      {"sm_75", {8, 16, "u8", "s8", "s32", true}}, {"sm_75", {16, 8, "f16", "f16", "f16"}},
      {"sm_80", {16, 32, "s8", "u8", "s32"}},      {"sm_80", {16, 8, "tf32", "tf32", "f32"}},
      {"sm_90", {16, 8, "bf16", "bf16", "f32"}},   {"sm_90", {16, 8, "f16", "f16", "f16"}}};
  const unsigned flips = full_sweep() ? 2000 : 40;
  std::mt19937 dice(1);
  for (const auto& [target, form] : cases) {
    const Bytes stock = must(compile_cubin(toolkit, source_of(form), {target}));
    const Rules rules{Rule::ffma, Rule::dp4a, Rule::imma, Rule::hmma, Rule::tf32};
    const Bytes right = must(translate(stock, {.rules = rules})).cubin;
    ASSERT_TRUE(computes(right, form));
    const unsigned words = count_words(right, [](isa::Word) { return true; });
    unsigned rejected = 0;
    for (unsigned i = 0; i < flips; ++i) {
      const unsigned victim = dice() % words, bit = 12 + dice() % 110;
      unsigned index = 0;
      const Bytes wrong = with_each_word(right, [&](isa::Word word) {
        return index++ == victim ? word ^ isa::Word{1} << bit : word;
      });
      if (!check::verify(stock, wrong)) {
        ++rejected;
        continue;
      }
      EXPECT_TRUE(computes(wrong, form)) << fmt::format("{} {}: bit {} of instruction {:#x}",
                                                        target, form.kernel(), bit, 16 * victim);
    }
    EXPECT_GT(rejected, flips / 2) << form.kernel();
  }
}

}  // namespace
}  // namespace ffmafix::test
