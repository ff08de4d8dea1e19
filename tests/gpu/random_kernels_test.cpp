#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/random_kernel.hpp"
#include "tests/support/rewriting/rewriting.hpp"

namespace ffmafix::test {
namespace {

constexpr unsigned kKernelsInFile = 5;
constexpr std::chrono::seconds kRandomKernelLimit(10);

/// The indices of the kernels whose stock code runs. Now and then ptxas miscompiles one, which then
/// is no oracle.
std::vector<std::size_t> running_as_stock(const std::vector<Bytes>& files, unsigned first) {
  const auto results =
      run_isolated(files.size() * kKernelsInFile, kRandomKernelLimit, [&](std::size_t i) {
        run_shared_kernel(files[i / kKernelsInFile], random_kernel_name(first + i));
        return std::string();
      });
  std::vector<std::size_t> running;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]) {
      running.push_back(i);
    } else {
      fmt::print("{} fails as stock: {}\n", random_kernel_name(first + i),
                 results[i].error().cause);
    }
  }
  return running;
}

using RandomKernels = GpuTest;

TEST_P(RandomKernels, HaveStocksBitsInExact) {
  // The user's toolkit does the bulk of the work, and needs no prepared cache.
  const bool bulk = GetParam() == ToolkitChoice::user;
  if (bulk) {
    FFMAFIX_SKIP_WITHOUT_GPU();
  }
  const unsigned first = bulk ? 0 : 10000, wanted = !bulk ? 50 : full_sweep() ? 2000 : 200;
  std::vector<Bytes> files(wanted / kKernelsInFile + 1);  // one to spare
  parallel_for(files.size(), [&](std::size_t i) {
    files[i] = compile(random_kernels(first + i * kKernelsInFile, kKernelsInFile));
  });
  FFMAFIX_SKIP_WITHOUT_GPU();

  const std::vector<std::size_t> running = running_as_stock(files, first);
  ASSERT_GE(running.size(), wanted);
  std::vector<Result<Translation>> exact(files.size());
  parallel_for(files.size(),
               [&](auto i) { exact[i] = translate(files[i], {.mode = Mode::exact}); });
  std::vector<std::string> names;
  names.reserve(running.size());
  for (const std::size_t i : running) names.push_back(random_kernel_name(first + i));
  const std::size_t passed = expect_no_complaints(names, kRandomKernelLimit, [&](std::size_t i) {
    const std::size_t file = running[i] / kKernelsInFile;
    if (!exact[file]) return describe(exact[file].error());
    if (count_ffma(exact[file]->cubin) > 0) return std::string("FFMA is left");
    return bit_differences(run_shared_kernel(files[file], names[i]),
                           run_shared_kernel(exact[file]->cubin, names[i]));
  });
  fmt::print("{} of {} random kernels have stock's bits\n", passed, names.size());
}

FFMAFIX_WITH_BOTH_TOOLKITS(RandomKernels);

}  // namespace
}  // namespace ffmafix::test
