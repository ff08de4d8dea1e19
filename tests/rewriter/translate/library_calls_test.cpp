// The promise of `safe` and `throttled`, on generated calls in every context, in the emulator.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/library_calls/judge.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::test::library_calls {
namespace {

struct Job {
  Toolkit toolkit;
  unsigned seed, calls;  ///< the seed also picks the flags
  std::vector<std::string> targets;
  bool shares_ptx = true;

  Batch compile() const {
    Program program = generate(seed, calls);
    // One run of the front end then serves every target.
    if (shares_ptx) program.source.text += "// ptx: compute" + targets.front().substr(2) + "\n";
    return compile_batch(toolkit, std::move(program), flags_of_batch(seed), targets);
  }
};

Job first_sample(const Toolkit& toolkit) { return {toolkit, 0, 150, {"sm_75", "sm_90"}}; }

std::vector<Job> whole_sweep(const std::vector<Toolkit>& toolkits) {
  constexpr unsigned kBatchesOfEach = 26, kCalls = 250;
  std::vector<Job> jobs;
  for (unsigned batch = 0; batch < kBatchesOfEach; ++batch) {
    for (unsigned t = 0; t < toolkits.size(); ++t) {
      std::vector<std::string> targets = toolkits[t].targets();
      std::erase(targets, "sm_90a");
      jobs.push_back({toolkits[t], 1000 * (t + 1) + batch, kCalls, targets, batch % 7 != 6});
    }
  }
  return jobs;
}

TEST(LibraryCalls, KeepThePromiseInEveryContext) {
  FFMAFIX_NEED(const Toolkit user, default_toolkit());
  FFMAFIX_NEED(const Toolkit older, older_toolkit());
  FFMAFIX_NEED(const Toolkit newest, newest_toolkit());
  const std::vector<Job> jobs = full_sweep()
                                    ? whole_sweep({user, older, newest})
                                    : std::vector<Job>{first_sample(user),
                                                       {older, 1, 70, {"sm_70", "sm_86"}},
                                                       {newest, 2, 70, {"sm_80", "sm_89"}}};
  std::vector<Findings> findings(jobs.size());
  parallel_for(jobs.size(), [&](std::size_t i) {
    ASSERT_NO_THROW(findings[i] = judge(jobs[i].compile(), kPromisingModes, run_in_emulator));
    EXPECT_EQ(findings[i].complaints, "") << "CUDA " << jobs[i].toolkit.release;
  });
  Counts all;
  for (const Findings& part : findings) all += part;
  fmt::print("{}\n", all.summary());
  EXPECT_EQ(all.lack_of_evidence(full_sweep() ? 100'000 : 500), "");
}

TEST(LibraryCalls, BreakItInSplit) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  Job job = first_sample(toolkit);
  job.targets.resize(1);
  const Findings findings = judge(job.compile(), {{Mode::split}}, run_in_emulator);
  for (const char* call : {" / v.*not stock's bits", "sqrtf.*not stock's bits",
                           "(sin|cos)f.*stock's worst", "expf.*stock's worst"}) {
    EXPECT_THAT(words_of(findings.complaints, "\n"),
                testing::Contains(testing::ContainsRegex(call)));
  }
}

}  // namespace
}  // namespace ffmafix::test::library_calls
