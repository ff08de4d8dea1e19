#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/random_kernel.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

constexpr unsigned kKernelsInFile = 5;

using RandomKernels = GpuTest;

TEST_P(RandomKernels, HaveStocksBitsInExact) {
  // The user's toolkit does the bulk of the work, and needs no prepared cache.
  const bool bulk = GetParam() == ToolkitChoice::user;
  if (bulk) {
    FFMAFIX_SKIP_WITHOUT_GPU();
  }
  const unsigned first = bulk ? 0 : 10000, count = !bulk ? 50 : full_sweep() ? 2000 : 200;
  std::vector<Bytes> files(count / kKernelsInFile);
  parallel_for(files.size(), [&](std::size_t i) {
    files[i] = compile(random_kernels(first + i * kKernelsInFile, kKernelsInFile));
  });
  FFMAFIX_SKIP_WITHOUT_GPU();

  std::vector<std::string> names;
  for (unsigned i = 0; i < count; ++i) names.push_back(random_kernel_name(first + i));
  const Bytes* translated = nullptr;
  Bytes exact;
  const std::size_t passed = expect_no_complaints(names, std::chrono::seconds(10), [&](auto i) {
    const Bytes& stock = files[i / kKernelsInFile];
    if (translated != &stock) exact = rewritten(stock, Mode::exact);
    translated = &stock;
    if (count_ffma(exact) > 0) return std::string("FFMA is left");
    return bit_differences(run_shared_kernel(stock, names[i]), run_shared_kernel(exact, names[i]));
  });
  fmt::print("{} of {} random kernels have stock's bits\n", passed, count);
}

FFMAFIX_WITH_BOTH_TOOLKITS(RandomKernels);

}  // namespace
}  // namespace ffmafix::test
