// The promise of `safe` and `throttled`, on generated calls in every context, on the card.

#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/support/library_calls/judge.hpp"
#include "tests/support/parallel.hpp"

namespace ffmafix::test::library_calls {
namespace {

void run_on_gpu(ByteView cubin, const Launch& launch, std::vector<Record>& out) {
  const gpu::Module module(cubin);
  const gpu::Buffer in(launch.in), records(out);
  module.launch(launch.kernel, {launch.blocks, kLanes}, in.address(), records.address(),
                launch.parameters, in.address(), launch.parameters);
  out = records.read_all<Record>();
}

using LibraryCalls = GpuTest;

TEST_P(LibraryCalls, KeepThePromiseInEveryContext) {
  constexpr std::chrono::seconds kLimit(120);
  constexpr unsigned kFirstSeed = 6000, kCalls = 175;
  // The user's toolkit does the bulk of the work, and needs no prepared cache.
  const bool bulk = GetParam() == ToolkitChoice::user;
  std::vector<Batch> batches(bulk ? 12 : 3);
  parallel_for(batches.size(), [&](std::size_t i) {
    const unsigned seed = kFirstSeed + i;
    batches[i] = compile_batch(toolkit_, generate(seed, kCalls), flags_of_batch(seed), {target_});
  });
  FFMAFIX_SKIP_WITHOUT_GPU();

  const auto results = run_isolated(batches.size(), kLimit, [&](std::size_t i) {
    const Findings findings = judge(batches[i], kPromisingModes, run_on_gpu);
    return to_text<Counts>(findings) + findings.complaints;
  });
  Counts all;
  for (std::size_t i = 0; i < results.size(); ++i) {
    ASSERT_TRUE(results[i]) << batches[i].program.source.name << ": " << results[i].error().cause;
    all += from_text<Counts>(*results[i]);
    EXPECT_EQ(results[i]->substr(sizeof(Counts)), "");
  }
  fmt::print("CUDA {}: {}\n", toolkit_.release, all.summary());
  EXPECT_EQ(all.lack_of_evidence(bulk ? 2000 : 500), "");
}

FFMAFIX_WITH_BOTH_TOOLKITS(LibraryCalls);

}  // namespace
}  // namespace ffmafix::test::library_calls
