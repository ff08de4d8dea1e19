#include <fmt/core.h>

#include "tests/gpu/gpu_fixture.hpp"
#include "tests/gpu/harness/driver.hpp"
#include "tests/rewriter/nop_insertion.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

using Words = std::vector<std::string>;
constexpr std::chrono::seconds kSharedKernelLimit(8);
constexpr double kTolerance = 1e-4;
constexpr const char* kLowestCap = "-maxrregcount=24";

struct Kernel {
  std::string name;
  Bytes stock;

  std::vector<float> run(ByteView cubin) const { return run_shared_kernel(cubin, name); }
};

class SharedKernels : public GpuTest {
 protected:
  /// Unoptimised code and a register cap leave out the kernels that manage their own registers.
  std::vector<Kernel> compile_all(const Words& flags = {}) const {
    std::vector<Source> sources = shared_kernels();
    const bool sets_registers =
        flags == Words{"-G"} || flags == Words{"-Xptxas=-O0"} || flags == Words{kLowestCap};
    std::erase_if(sources, [&](const Source& source) {
      return !can_run(source) || (sets_registers && !source.supports(target_));
    });
    std::vector<Kernel> kernels(sources.size());
    parallel_for(sources.size(), [&](std::size_t i) {
      kernels[i] = {.name = sources[i].name, .stock = compile(sources[i], flags)};
    });
    return kernels;
  }

  static void check_each(const std::vector<Kernel>& kernels, std::string_view claim,
                         const std::function<std::string(const Kernel&)>& check) {
    Words names;
    for (const Kernel& kernel : kernels) names.push_back(kernel.name);
    const std::size_t passed = expect_no_complaints(
        names, kSharedKernelLimit, [&](std::size_t i) { return check(kernels[i]); });
    fmt::print("{} of {} kernels {}\n", passed, kernels.size(), claim);
  }

  /// Files for launch_kernels: each kernel in every mode that leaves no FFMA, or outside a full
  /// sweep in one of them.
  Words write_rewrites(const std::vector<Kernel>& kernels, const TemporaryFolder& folder) const {
    constexpr Mode kWithoutFfma[] = {Mode::safe, Mode::exact, Mode::split};
    Words files;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      for (std::size_t m = 0; m < (full_sweep() ? std::size(kWithoutFfma) : 1); ++m) {
        const Mode mode = kWithoutFfma[(i + m + std::size_t(GetParam())) % std::size(kWithoutFfma)];
        files.push_back(folder.write(fmt::format("{}/{}.cubin", name_of(mode), kernels[i].name),
                                     as_text(rewritten(kernels[i].stock, mode))));
      }
    }
    return files;
  }

  static process::Finished launch_under(Words tool, const Words& files) {
    tool.insert(tool.begin(), {"timeout", "300"});
    tool.push_back(build_path("tests/bin/launch_kernels"));
    tool.insert(tool.end(), files.begin(), files.end());
    return run({.words = tool});
  }
};

std::string exact_differences(const Kernel& kernel) {
  return bit_differences(kernel.run(kernel.stock),
                         kernel.run(rewritten(kernel.stock, Mode::exact)));
}

TEST_P(SharedKernels, StayCloseToStockAndKeepTheirBlockSizes) {
  const auto kernels = compile_all();
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each(kernels, "are within 1e-4 of stock in every mode", [](const Kernel& kernel) {
    const std::vector<float> expected = kernel.run(kernel.stock);
    if (std::ranges::count(expected, 0.0F) == std::ssize(expected)) return std::string("no output");
    const int block = gpu::Module(kernel.stock).largest_block(kernel.name);
    for (const Mode mode : kModes) {
      const Bytes cubin = rewritten(kernel.stock, mode);
      std::string complaint = differences_beyond(kTolerance, expected, kernel.run(cubin));
      // `split` is documented to break the range reduction that this kernel takes.
      if (mode == Mode::split && kernel.name == "libm_slow_path") complaint.clear();
      if (gpu::Module(cubin).largest_block(kernel.name) < block) complaint = "lost a block size";
      if (!complaint.empty()) return fmt::format("{}: {}", name_of(mode), complaint);
    }
    return std::string();
  });
}

TEST_P(SharedKernels, HaveStocksBitsInExact) {
  const auto kernels = compile_all();
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each(kernels, "have stock's bits", exact_differences);
}

TEST_P(SharedKernels, HaveStocksBitsInExactWithOtherFlags) {
  std::vector<std::pair<std::string, std::vector<Kernel>>> builds;
  for (const char* flag : {"-G", "-Xptxas=-O0", "--use_fast_math", kLowestCap})
    builds.emplace_back(flag, compile_all({flag}));
  FFMAFIX_SKIP_WITHOUT_GPU();
  for (const auto& [flag, kernels] : builds) {
    check_each(kernels, "have stock's bits with " + flag, exact_differences);
  }
}

TEST_P(SharedKernels, SpillWithoutAStackPointerAsWithOne) {
  if (target_ == "sm_70") GTEST_SKIP() << "sm_70 has no uniform registers";
  const Bytes stock = compile(read_source(repository_path("tests/gpu/kernels/crowded.cu")));
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each({{"crowded", stock}}, "spill alike", [](const Kernel& kernel) {
    std::string complaints = exact_differences(kernel);
    for (const Mode mode : kModes) {
      const auto stackless = must(translate(without_stack_pointer(kernel.stock), {.mode = mode}));
      if (report_of(stackless, kernel.name).spill_bytes == 0) complaints += "no spill; ";
      complaints +=
          bit_differences(kernel.run(rewritten(kernel.stock, mode)), kernel.run(stackless.cubin));
    }
    return complaints;
  });
}

TEST_P(SharedKernels, SpillRegistersThatSlowInstructionsUse) {
  const Source source = read_source(repository_path("tests/gpu/kernels/busy_registers.cu"));
  const Bytes stock = compile(source);
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each({{source.name, stock}}, "have stock's bits", exact_differences);
}

TEST_P(SharedKernels, RareCodeHasStocksBitsInExact) {
  const Bytes capped = compile(fault_source("low_register_cap"), {kLowestCap});
  std::vector<Kernel> kernels = {
      {"k_simpson", capped},
      {"k_ray", capped},
      {"local_frame", compile(shared_kernel("local_frame"), {"--device-stack-protector=true"})}};
  if (can_run(fault_source("pending_count")))
    kernels.push_back({"pending_count", compile(fault_source("pending_count"))});
  if (toolkit_.release >= "13")
    kernels.push_back({"shared_spills", compile(fault_source("shared_spills"))});
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each(kernels, "have stock's bits", exact_differences);
}

TEST_P(SharedKernels, SplitContractionsIntoTheBitsOfFmadFalse) {
  std::vector<Kernel> kernels = compile_all();
  std::map<std::string, Bytes> unfused;
  for (const Kernel& kernel : compile_all({"-fmad=false"})) {
    if (count_ffma(kernel.stock) == 0) unfused[kernel.name] = kernel.stock;
  }
  std::erase_if(kernels, [&](const Kernel& kernel) { return !unfused.contains(kernel.name); });
  ASSERT_GE(kernels.size(), 20U);
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each(kernels, "have the bits of -fmad=false", [&](const Kernel& kernel) {
    return bit_differences(kernel.run(unfused.at(kernel.name)),
                           kernel.run(rewritten(kernel.stock, Mode::split)));
  });
}

TEST_P(SharedKernels, KeepTheirBitsWhenNopsMoveTheirCode) {
  const auto kernels = compile_all();
  FFMAFIX_SKIP_WITHOUT_GPU();
  check_each(kernels, "keep their bits with random NOPs", [](const Kernel& kernel) {
    const std::vector<float> expected = kernel.run(kernel.stock);
    for (std::uint64_t seed = 1; seed <= 8; ++seed) {
      const Bytes padded = must(insert_random_nops(kernel.stock, seed));
      const std::string complaint =
          padded == kernel.stock ? "nothing moved" : bit_differences(expected, kernel.run(padded));
      if (!complaint.empty()) return fmt::format("seed {}: {}", seed, complaint);
    }
    return std::string();
  });
}

TEST_P(SharedKernels, KeepComputeSanitizerQuiet) {
  const auto kernels = compile_all();
  FFMAFIX_SKIP_WITHOUT_GPU();
  FFMAFIX_NEED(const auto sanitizer, find_program("compute-sanitizer"));
  const TemporaryFolder folder;
  const Words files = write_rewrites(kernels, folder);
  const auto finished = launch_under({sanitizer, "--print-limit", "3"}, files);
  EXPECT_TRUE(contains(finished.out, fmt::format("launched {} kernels", files.size())) &&
              contains(finished.out, "ERROR SUMMARY: 0 errors"))
      << finished.out << finished.err;
}

TEST_P(SharedKernels, ExecuteNoFfmaAsNcuCountsThem) {
  constexpr const char* kMetric = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum";
  const auto kernels = compile_all();
  FFMAFIX_SKIP_WITHOUT_GPU();
  FFMAFIX_NEED(const auto ncu, find_program("ncu"));
  const TemporaryFolder folder;
  Words files = write_rewrites(kernels, folder);
  // A stock kernel goes last, to show that the counter counts.
  files.push_back(folder.write(kernels[0].name + ".cubin", as_text(kernels[0].stock)));
  const auto finished = launch_under(
      {ncu, "--csv", "--clock-control", "none", "--cache-control", "none", "--metrics", kMetric},
      files);
  Words counts;
  for (const std::string& line : words_of(finished.out, "\n")) {
    if (contains(line, kMetric)) counts.push_back(words_of(line, "\"").back());
  }
  ASSERT_EQ(counts.size(), files.size()) << finished.out.substr(0, 2000) << finished.err;
  EXPECT_NE(counts.back(), "0");
  for (std::size_t i = 0; i + 1 < files.size(); ++i) EXPECT_EQ(counts[i], "0") << files[i];
}

FFMAFIX_WITH_THREE_TOOLKITS(SharedKernels);

}  // namespace
}  // namespace ffmafix::test
