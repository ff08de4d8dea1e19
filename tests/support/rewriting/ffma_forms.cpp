#include "tests/support/rewriting/ffma_forms.hpp"

#include <fmt/core.h>

#include "tests/support/files.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

constexpr std::uint32_t kConstants[] = {
    0x00000000, 0x80000000, 0x7f800000, 0x7fc00000,  // zeros, infinity, NaN
    0x3f800000, 0xbf800000, 0x40000000, 0x3f000000,  // powers of two
    0x5f800000, 0x33800000, 0x7f000000, 0x00800000,  // large and small ones
    0x00000001, 0x00654321, 0x7f7fffff, 0x0da24260,  // subnormal, largest, 1e-30
    0x40400000, 0xbfc90000, 0x3ffff000, 0x3ffff800,  // 2, 8, 12 and 13 significant bits
    0x3f800001, 0x3fffffff, 0x3eaaaaab, 0xc0490fdb,  // all 24
    0x4b400000,                                      // 1.5 x 2^23
};

constexpr isa::Field kFmz{76, 1}, kSaturate{77, 1}, kRounding{78, 2}, kFtz{80, 1};

Form handwritten_form(const std::string& kernel) {
  constexpr float kUniform = -0.7853982F;
  const Recipe recipe{.factor = kUniform,
                      .addend = kUniform,
                      .has_factor = kernel.ends_with("uniform_factor"),
                      .has_addend = kernel.ends_with("uniform_addend")};
  return {.kernel = kernel, .recipe = recipe, .uniform = kUniform};
}

}  // namespace

FfmaForms ffma_forms() {
  FfmaForms all{.source = read_source(repository_path("tests/gpu/kernels/ffma_forms.cu"))};
  for (const std::string& line : words_of(all.source.text, "\n")) {
    if (line.starts_with("FORM(") || line.starts_with("BOUNDED_FORM(")) {
      all.forms.push_back(handwritten_form(std::string(between(line, "(", ","))));
    }
  }
  for (const std::uint32_t bits : kConstants) {
    const float value = std::bit_cast<float>(bits);
    all.source.text += fmt::format(
        "FORM(factor_{0:08x}, fused(a, value({0}U), c))\n"
        "FORM(addend_{0:08x}, fused(a, b, value({0}U)))\n",
        bits);
    all.forms.push_back(
        {fmt::format("factor_{:08x}", bits), {.factor = value, .has_factor = true}});
    all.forms.push_back(
        {fmt::format("addend_{:08x}", bits), {.addend = value, .has_addend = true}});
  }
  return all;
}

std::string FfmaSetting::name() const {
  constexpr const char* kRoundings[] = {"", ".RM", ".RP", ".RZ"};
  return fmt::format("FFMA{}{}{}{}", ftz ? ".FTZ" : "", fmz ? ".FMZ" : "", kRoundings[rounding],
                     saturate ? ".SAT" : "");
}

Bytes FfmaSetting::apply_to(ByteView cubin) const {
  return with_each_word(cubin, [&](isa::Word word) {
    if (!isa::is_ffma(word)) return word;
    return kFmz.set(kFtz.set(kSaturate.set(kRounding.set(word, rounding), saturate), ftz), fmz);
  });
}

std::vector<FfmaSetting> ffma_settings() {
  std::vector<FfmaSetting> settings;
  for (unsigned flush = 0; flush < 3; ++flush) {
    for (const bool saturate : {false, true}) {
      for (unsigned rounding = 0; rounding < 4; ++rounding) {
        settings.push_back({rounding, flush == 1, flush == 2, saturate});
      }
    }
  }
  return settings;
}

}  // namespace ffmafix::test
