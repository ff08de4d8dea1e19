// The exact sequence, as the translator emits it and the emulator runs it, against MPFR.

#include <mpfr.h>

#include <cmath>

#include "tests/corpus/corpus_fixture.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

/// a * b + c, rounded once to binary32. A GPU that flushes rounds to 24 bits whatever the exponent,
/// and then drops what is below the least normal.
float fused_by_mpfr(float a, float b, float c, mpfr_rnd_t rounding, bool flushes) {
  mpfr_set_emin(-148);
  mpfr_set_emax(128);
  MPFR_DECL_INIT(x, 24);
  MPFR_DECL_INIT(y, 24);
  MPFR_DECL_INIT(sum, 24);
  mpfr_set_flt(x, a, rounding);
  mpfr_set_flt(y, b, rounding);
  mpfr_set_flt(sum, c, rounding);
  const int inexact = mpfr_fma(sum, x, y, sum, rounding);
  if (flushes && mpfr_regular_p(sum) && mpfr_get_exp(sum) < -125)
    return mpfr_signbit(sum) ? -0.0F : 0.0F;
  mpfr_subnormalize(sum, inexact, rounding);
  return mpfr_get_flt(sum, rounding);
}

float expected_ffma(const FfmaSetting& setting, float a, float b, float c) {
  constexpr mpfr_rnd_t kRoundings[] = {MPFR_RNDN, MPFR_RNDD, MPFR_RNDU, MPFR_RNDZ};
  const bool flushes = setting.ftz || setting.fmz;
  const auto flush = [&](float value) {
    return flushes && std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
  };
  if (setting.fmz && (flush(a) == 0 || flush(b) == 0)) a = b = 0;
  const float result =
      fused_by_mpfr(flush(a), flush(b), flush(c), kRoundings[setting.rounding], flushes);
  if (setting.saturate) return result > 0 ? std::min(result, 1.0F) : 0;
  return std::isnan(result) ? std::bit_cast<float>(0x7fffffff) : result;
}

/// The parameter is a form: `plain` gets the sequence inline, `crowded` calls a shared copy.
using ExactSequence = testing::TestWithParam<std::string>;

TEST_P(ExactSequence, EqualsMpfrInEverySetting) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  const Source triples = read_source(repository_path("tests/gpu/kernels/triples.cu"));
  const emulator::Launch launch =
      form_launch(must(compile_cubin(toolkit, triples, {"sm_80"})), {.kernel = GetParam()},
                  full_sweep() ? 1 << 20 : 1 << 16);
  const std::vector<float> operands = elements_of(launch.arguments[0]);
  const Bytes stock = must(compile_cubin(toolkit, ffma_forms().source, {"sm_80"}));
  const std::vector<FfmaSetting> settings = ffma_settings();
  check_each(
      settings.size(), [&](auto s) { return settings[s].name(); },
      [&](auto s) {
        std::vector<float> expected(operands.size() / 3);
        for (std::size_t i = 0; i < expected.size(); ++i) {
          expected[i] =
              expected_ffma(settings[s], operands[3 * i], operands[3 * i + 1], operands[3 * i + 2]);
        }
        const Bytes exact = rewritten(settings[s].apply_to(stock), Mode::exact);
        EXPECT_EQ(
            bit_differences(expected, emulated_output(exact, launch, emulator::Ffma::defective)),
            "");
      });
}

INSTANTIATE_TEST_SUITE_P(, ExactSequence, testing::Values("plain", "crowded"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace ffmafix::test
