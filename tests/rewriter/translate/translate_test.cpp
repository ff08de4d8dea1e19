// The translator as a whole, on compiled kernels.

#include <fmt/core.h>

#include <random>

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/promises.hpp"
#include "tests/rewriter/nop_insertion.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

class Translate : public testing::Test {
 protected:
  void SetUp() override { FFMAFIX_NEED(toolkit_, default_toolkit()); }

  Bytes compile(const Source& source, std::vector<std::string> flags = {}) const {
    return must(compile_cubin(toolkit_, source, {.target = "sm_80", .flags = std::move(flags)}));
  }

  Toolkit toolkit_;
};

struct Idiom {
  const char* name;
  const char* expression;
  std::string_view reason;  ///< of at least one FFMA; empty if all are ordinary
};

constexpr Idiom kIdioms[] = {
    {"dot", "x * y + z * in[3] + in[4]", ""},
    {"horner", "((x * 0.3f + 1.5f) * x + 2.5f) * x + 7.0f", ""},
    {"blend", "x + z * (y - x)", ""},
    {"gravity", "z + x * rsqrtf(x * x + y * y)", ""},
    {"weighted", "z + y * __expf(x)", ""},
    {"divide", "x / y", "residual"},
    {"divide_by_constant", "x / 7.0f", "folded-operands"},
    {"root", "sqrtf(x)", "slow-path"},
    {"reduce", "fmaf(rintf(x * 0.15915f), -6.2831f, x)", "residual"},
    {"to_integer", "fmaf(x, y, 12582912.0f)", "magic-number"},
    {"upwards", "__fmaf_ru(x, y, z)", "directed-rounding"},
    {"two_product", "fmaf(x, y, -__fmul_rn(x, y))", "product-error"},
    {"own_newton", "fmaf(-__fdividef(x, y), y, x)", "residual"},
    {"complement", "1.0f - x * x", "complement"},
};

TEST_F(Translate, TellsSensitiveIdiomsFromOrdinaryArithmetic) {
  Source source{"idioms"};
  for (const Idiom& idiom : kIdioms) {
    source.text += fmt::format(
        "extern \"C\" __global__ void {}(float* in) {{ in += 8 * threadIdx.x;"
        " float x = in[0], y = in[1], z = in[2]; in[0] = {}; }}\n",
        idiom.name, idiom.expression);
  }
  const Translation translation = must(translate(compile(source), {}));
  for (const Idiom& idiom : kIdioms) {
    const KernelReport& kernel = report_of(translation, idiom.name);
    EXPECT_GT(kernel.found[Rule::ffma], 0U) << idiom.name;
    EXPECT_EQ(kernel.sensitive.empty(), idiom.reason.empty()) << idiom.name;
    if (idiom.reason.empty()) continue;
    EXPECT_GT(std::ranges::count(kernel.sensitive, idiom.reason, &SensitiveFfma::reason), 0)
        << idiom.name;
  }
}

TEST_F(Translate, WithoutCheapFormsEveryFfmaOfAnIdiomIsSensitive) {
  const Source source{"idioms", "__global__ void k(float* x) { x[0] = expf(x[1]) / sinf(x[2]); }"};
  const ir::Module module =
      must(ir::index_module(must(cubin::read(compile(source))), isa::Arch::sm_80));
  const ir::Function function = must(ir::lift(module, module.code.begin()->second));
  FfmaNeeds needs = needs_of(function, Mode::safe);
  const std::vector<rules::Region> idioms = needs.idioms;
  ASSERT_FALSE(idioms.empty());
  do_without_cheap_forms(function, Mode::safe, needs);
  EXPECT_TRUE(needs.idioms.empty());
  for (const rules::Region& idiom : idioms)
    EXPECT_EQ(needs.sensitive.contains(*idiom.site->origin), isa::is_ffma(idiom.site->word));
}

TEST_F(Translate, TakesEveryFfmaOfADebugBuildForSensitive) {
  const Translation translation =
      must(translate(compile(shared_kernel("operand_forms"), {"-G"}), {}));
  unsigned exact = 0;
  for (const KernelReport& kernel : translation.report.kernels) {
    EXPECT_EQ(kernel.ffma_split, 0U) << kernel.name;
    exact += kernel.ffma_exact;
  }
  EXPECT_GT(exact, 0U);
}

TEST_F(Translate, KeepsTheSameFfmasWhenThrottledCodeIsRewrittenAgain) {
  const Bytes once = rewritten(compile(shared_kernel("libm_slow_path")), Mode::throttled);
  ASSERT_GT(count_ffma(once), 0U);
  EXPECT_EQ(rewritten(once, Mode::throttled), once);
  EXPECT_EQ(must(translate(once, {.mode = Mode::safe})).report.kernels[0].ffma_split, 0U);
}

TEST_F(Translate, MakesNamedKernelsExactByTheirSourceNames) {
  const Bytes cubin = compile(shared_kernel("multi_kernel"));
  const Translation translation =
      must(translate(cubin, {.mode = Mode::split, .exact_kernels = {"evaluate<4?>"}}));
  EXPECT_EQ(report_of(translation, "_Z8evaluateILi40EEvPKfPfi").ffma_split, 0U);
  EXPECT_EQ(report_of(translation, "_Z8evaluateILi2EEvPKfPfi").ffma_exact, 0U);
}

TEST_F(Translate, RefusesAnUnknownAttributeByItsCode) {
  cubin::Cubin file = must(cubin::read(compile(shared_kernel("accumulators"))));
  Bytes& info = file.sections[*cubin::find_section(file, ".nv.info.accumulators")].data;
  append_bytes(info, Bytes{4, 0xee, 4, 0, 0x10, 0, 0, 0});
  const auto result = translate(cubin::write(file), {});
  ASSERT_FALSE(result);
  EXPECT_TRUE(describe(result.error()).starts_with("accumulators: attribute 0xee"))
      << describe(result.error());
}

/// Each instruction but NOP with the source line that nvdisasm gives it. Operands may be offsets.
std::vector<std::string> lines_by_instruction(const std::string& listing) {
  std::vector<std::string> rows;
  std::string line;
  for (const std::string& row : words_of(listing, "\n")) {
    if (contains(row, "//## File")) line = between(row, ", line ", " ");
    if (!contains(row, "*/") || !row.ends_with(";") || contains(row, "NOP")) continue;
    rows.push_back(line + " " + words_of(row)[1]);
  }
  return rows;
}

TEST_F(Translate, MovesLineTablesWithTheCode) {
  FFMAFIX_NEED(std::ignore, toolkit_.tool("nvdisasm"));
  for (const Bytes& stock : {compile(shared_kernel("line_tables")),
                             compile(shared_kernel("separate_function"), {"-G"})}) {
    const Bytes moved = must(insert_random_nops(stock, 1));
    for (const char* table : {"--print-line-info", "--print-line-info-ptx"}) {
      const auto expected = lines_by_instruction(must(disassemble(toolkit_, stock, {"-c", table})));
      ASSERT_NE(words_of(expected.front())[0], words_of(expected.back())[0]);
      EXPECT_EQ(lines_by_instruction(must(disassemble(toolkit_, moved, {"-c", table}))), expected)
          << table;
    }
  }
}

TEST_F(Translate, SurvivesDamageToAnyByte) {
  const Bytes stock = compile(shared_kernel("line_tables"));
  std::mt19937 random(1);
  unsigned refused = 0;
  for (int round = 0; round < 400; ++round) {
    Bytes damaged = stock;
    damaged[random() % damaged.size()] = random();
    const auto result = translate(damaged, {});
    refused += result ? 0 : 1;
    EXPECT_TRUE(result || !result.error().cause.empty());
  }
  EXPECT_GT(refused, 0U);
}

}  // namespace
}  // namespace ffmafix::test
