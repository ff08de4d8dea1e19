// The cheap form of division. Those of one argument are swept by math_library_test.cpp.

#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

class CheapDivision : public GpuTest {
 protected:
  Bytes stock() const {
    return compile(read_source(repository_path("tests/gpu/kernels/quotients.cu")));
  }

  static Bytes with_cheap_forms(const Bytes& stock) {
    Translation safe = must(translate(stock, {.mode = Mode::safe}));
    for (const KernelReport& kernel : safe.report.kernels) {
      for (const auto& [offset, reason, cheap] : kernel.sensitive)
        EXPECT_TRUE(cheap || reason == "slow-path") << kernel.name << offset;
    }
    return std::move(safe.cubin);
  }
};

TEST_P(CheapDivision, RoundsAllPairsOfSignificandsToNearest) {
  const Bytes safe = with_cheap_forms(stock());
  FFMAFIX_SKIP_WITHOUT_GPU();
  const unsigned stride = full_sweep() ? sweep_stride() : 1021;
  expect_no_complaints({"x / y"}, std::chrono::seconds(3600), [&](std::size_t) {
    constexpr unsigned kSignificands = 1 << 23, kPerLaunch = 1 << 21, kThreads = 256;
    const gpu::Module module(safe);
    const gpu::Buffer wrong(sizeof(std::uint64_t));
    for (unsigned first = 0; first < kSignificands; first += kPerLaunch)
      module.launch("all_significands", {kPerLaunch / kThreads, kThreads}, first, stride,
                    wrong.address());
    const auto count = wrong.read<std::uint64_t>();
    return count == 0 ? "" : fmt::format("{} quotients are wrong", count);
  });
  fmt::print("one in {} of 2^46 pairs\n", stride);
}

TEST_P(CheapDivision, HasStocksBitsForAllPairsOfExponents) {
  const Bytes original = stock(), safe = with_cheap_forms(original);
  FFMAFIX_SKIP_WITHOUT_GPU();
  expect_no_complaints({"x / y"}, std::chrono::seconds(60), [&](std::size_t) -> std::string {
    constexpr unsigned kFields = 256, kSamples = 1 << 16;
    const auto hashes = [](const Bytes& cubin) {
      const gpu::Module module(cubin);
      const gpu::Buffer out(sizeof(unsigned) * kFields * kFields);
      module.launch("all_exponents", {kFields, kFields}, kSamples, out.address());
      return out.read_all<unsigned>();
    };
    const std::vector<unsigned> wanted = hashes(original), found = hashes(safe);
    const auto pair = std::ranges::mismatch(wanted, found).in1 - wanted.begin();
    if (pair == std::ssize(wanted)) return {};
    return fmt::format("differs for exponent fields {} and {}", pair / kFields, pair % kFields);
  });
}

FFMAFIX_WITH_BOTH_TOOLKITS(CheapDivision);

}  // namespace
}  // namespace ffmafix::test
