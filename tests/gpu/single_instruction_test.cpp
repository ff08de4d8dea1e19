// One instruction against its replacement, bit for bit, with the hardware as the oracle.

#include <array>

#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/ffma_forms.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

constexpr std::chrono::seconds kTripleLimit(20);

/// As in kernels/triples.cu.
struct Mismatches {
  std::uint64_t count;
  struct Example {
    std::uint32_t a, b, c, expected, actual;
  };
  std::array<Example, 3> examples;
};

/// Feeds the same triples to a stock kernel and to its rewrite.
class Comparer {
 public:
  explicit Comparer(ByteView tools) : tools_(tools) {}

  Mismatches compare(const gpu::Module& stock, const gpu::Module& rewrite, Form form,
                     std::uint64_t triples) {
    mismatches_.fill(0);
    for (std::uint64_t done = 0; done < triples; done += kChunk) {
      const unsigned count = std::min<std::uint64_t>(kChunk, triples - done);
      const gpu::Shape shape{.blocks = (count + kThreads - 1) / kThreads, .threads = kThreads};
      form.recipe.seed = ++seed_;
      tools_.launch("draw_triples", shape, triples_.address(), form.recipe);
      stock.launch(form.kernel, shape, triples_.address(), expected_.address(), 1, form.uniform);
      rewrite.launch(form.kernel, shape, triples_.address(), actual_.address(), 1, form.uniform);
      tools_.launch("compare_bits", shape, triples_.address(), expected_.address(),
                    actual_.address(), mismatches_.address());
    }
    return mismatches_.read<Mismatches>();
  }

 private:
  static constexpr unsigned kChunk = 1 << 24, kThreads = 256;

  gpu::Module tools_;
  gpu::Buffer triples_{kChunk * 12UL}, expected_{kChunk * 4UL}, actual_{kChunk * 4UL};
  gpu::Buffer mismatches_{sizeof(Mismatches)};
  std::uint64_t seed_ = 0;
};

std::string describe(const Mismatches& mismatches, std::size_t most_examples) {
  std::string text = fmt::format("{} mismatches", mismatches.count);
  for (std::size_t i = 0; i < std::min<std::uint64_t>(mismatches.count, most_examples); ++i) {
    const auto& [a, b, c, expected, actual] = mismatches.examples[i];
    text +=
        fmt::format("; {:08x} {:08x} {:08x} gave {:08x}, not {:08x}", a, b, c, actual, expected);
  }
  return text;
}

class SingleInstruction : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    tools_ = compile(read_source(repository_path("tests/gpu/kernels/triples.cu")));
  }

  /// What differs between `stock` and its rewrite: the first few forms in full, the rest by name.
  std::string complaints(const Bytes& stock, const Policy& policy, std::span<const Form> forms,
                         std::uint64_t triples) {
    const Translation translation = must(translate(stock, policy));
    if (!comparer_) comparer_.emplace(tools_);
    const gpu::Module before(stock), after(translation.cubin);
    std::string text;
    for (int failed = 0; const Form& form : forms) {
      const KernelReport& report = report_of(translation, form.kernel);
      if ((policy.rules.has(Rule::dp4a) ? report.left[Rule::dp4a] : report.left[Rule::ffma]) > 0)
        return "nothing replaced";
      const Mismatches mismatches = comparer_->compare(before, after, form, triples);
      if (mismatches.count == 0) continue;
      text += ++failed > 3 ? " " + form.kernel
                           : fmt::format("\n  {}: {}", form.kernel, describe(mismatches, 2));
    }
    return text;
  }

  void check_every_setting(const Bytes& stock, std::span<const Form> forms, std::uint64_t triples) {
    const std::vector<FfmaSetting> settings = ffma_settings();
    std::vector<std::string> names(settings.size());
    std::ranges::transform(settings, names.begin(), &FfmaSetting::name);
    const std::size_t passed = expect_no_complaints(names, kTripleLimit, [&](std::size_t i) {
      return complaints(settings[i].apply_to(stock), {.mode = Mode::exact}, forms, triples);
    });
    fmt::print("{} of {} settings match in {} forms on {:.2g} triples each\n", passed, names.size(),
               forms.size(), double(triples));
  }

 private:
  Bytes tools_;
  std::optional<Comparer> comparer_;
};

TEST_P(SingleInstruction, ExactSequenceEqualsFfmaInEverySetting) {
  const auto [source, forms] = ffma_forms();
  const Bytes stock = compile(source);
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_every_setting(stock, std::span(forms).first(1), 10'000'000'000 / sweep_stride());
}

TEST_P(SingleInstruction, ExactSequenceEqualsFfmaInEveryOperandForm) {
  const auto [source, forms] = ffma_forms();
  const Bytes stock = compile(source);
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_every_setting(stock, forms, 100'000'000 / sweep_stride());
}

TEST_P(SingleInstruction, TheTriplesTellASplitFromFfma) {
  const FfmaForms all = ffma_forms();
  const Bytes stock = compile(all.source);
  FFMAFIX_SKIP_WITHOUT_GPU();
  const auto results = run_isolated(1, kTripleLimit, [&](auto) {
    return complaints(stock, {.mode = Mode::split}, std::span(all.forms).first(1), 1000);
  });
  EXPECT_NE(must(results[0]).find("mismatches"), std::string::npos) << *results[0];
}

TEST_P(SingleInstruction, Dp2aPairsEqualDp4a) {
  const Bytes stock = compile(read_source(repository_path("tests/gpu/kernels/dp4a_forms.cu")));
  const Policy policy{.rules = {Rule::ffma, Rule::dp4a}};
  FFMAFIX_SKIP_WITHOUT_GPU();
  std::vector<Form> forms;
  for (const KernelReport& kernel : must(translate(stock, policy)).report.kernels) {
    EXPECT_GT(kernel.found[Rule::dp4a], 0U) << kernel.name;
    forms.push_back({kernel.name, {.raw_bits = true}, std::bit_cast<float>(0x81fe7f03)});
  }
  const std::uint64_t triples = 1'000'000'000 / sweep_stride();
  expect_no_complaints({"IDP.4A"}, kTripleLimit,
                       [&](auto) { return complaints(stock, policy, forms, triples); });
  fmt::print("compared {} forms on {:.2g} triples each\n", forms.size(), double(triples));
}

FFMAFIX_WITH_BOTH_TOOLKITS(SingleInstruction);

}  // namespace
}  // namespace ffmafix::test
