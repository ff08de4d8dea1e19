// Whole cubins through the translator, with nvdisasm as the judge.

#include <atomic>

#include <fmt/core.h>

#include "rewriter/files/device_code.hpp"
#include "rewriter/support/file.hpp"
#include "tests/corpus/corpus_fixture.hpp"
#include "tests/rewriter/nop_insertion.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

void expect_valid(const Toolkit& toolkit, ByteView cubin, unsigned ffma_left) {
  const std::string listing = must(disassemble(toolkit, cubin));
  EXPECT_EQ(count_of(listing, " FFMA"), ffma_left);
  for (const char* flaw : {"INVALID", "???"}) EXPECT_EQ(count_of(listing, flaw), 0U) << flaw;
}

/// nvdisasm, which takes most of the time, reads the result only if `disassembled`.
void check_rewrite(const Toolkit& toolkit, ByteView stock, Mode mode, bool disassembled) {
  SCOPED_TRACE(name_of(mode));
  const Translation translation = must(translate(stock, {.mode = mode}));
  unsigned found = 0, left = 0;
  for (const KernelReport& kernel : translation.report.kernels) {
    found += kernel.found[Rule::ffma];
    left += kernel.left[Rule::ffma];
  }
  EXPECT_EQ(found, count_ffma(stock));
  EXPECT_EQ(left, count_ffma(translation.cubin));
  EXPECT_TRUE(left == 0 || mode == Mode::throttled) << left << " FFMA left";
  EXPECT_TRUE(rewritten(translation.cubin, mode) == translation.cubin) << "not idempotent";
  if (disassembled) expect_valid(toolkit, translation.cubin, left);
}

/// Outside a full sweep one cubin in seven is disassembled, and the modes take turns at it.
void check_cubin(const Toolkit& toolkit, const Bytes& stock, std::size_t index) {
  EXPECT_TRUE(must(lift_and_emit(stock)) == stock) << "lifting and emitting changed the file";
  for (std::size_t m = 0; m < std::size(kModes); ++m) {
    const bool its_turn = index % (7 * std::size(kModes)) == 7 * m;
    check_rewrite(toolkit, stock, kModes[m], full_sweep() || its_turn);
  }
}

class Corpus : public CorpusTest {
 protected:
  void check(const std::vector<Case>& cases) const {
    FFMAFIX_NEED([[maybe_unused]] const auto nvdisasm, toolkit_.tool("nvdisasm"));
    check_cases(cases, [&](const Bytes& stock, auto i) {
      EXPECT_GT(count_ffma(stock), 0U);
      check_cubin(toolkit_, stock, i);
    });
  }
  void check_sample(const Build& build) const {
    check(sample_of(on_every_target(shared_kernels(), build), 17));
  }
};

TEST_P(Corpus, EverySharedKernelLosesItsFfmaOnEveryTarget) {
  check(on_every_target(shared_kernels()));
}

TEST_P(Corpus, SoDoDebugBuilds) { check(debug_builds()); }

TEST_P(Corpus, SoDoOptimisedDebugBuilds) { check_sample({.flags = {"-G", "-dopt=on"}}); }

TEST_P(Corpus, SoDoBuildsWithLineTables) { check_sample({.flags = {"-lineinfo"}}); }

TEST_P(Corpus, SoDoesRelocatableCode) { check_sample({.flags = {"-rdc=true"}, .link = false}); }

TEST_P(Corpus, SoDoesLinkedCode) { check_sample({.flags = {"-rdc=true"}}); }

TEST_P(Corpus, BenchmarkLoopsNeedNoExactSequenceInSafe) {
  const Source source = read_source(repository_path("tests/benchmarks/gpu/workloads.cu"));
  for (const char* target : {"sm_75", "sm_80", "sm_90"}) {
    const auto safe = must(translate(must(compile_cubin(toolkit_, source, {target})), {}));
    for (const char* kernel : {"gemm_8x8", "gemm_16x8", "polynomial", "n_body", "fir_filter"}) {
      EXPECT_GT(report_of(safe, kernel).ffma_split, 0U) << kernel << " " << target;
      EXPECT_EQ(report_of(safe, kernel).ffma_exact, 0U) << kernel << " " << target;
    }
  }
}

FFMAFIX_WITH_BOTH_TOOLKITS(Corpus);

TEST(VendorCorpus, LiftsUnchangedAndLosesItsFfma) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  FFMAFIX_NEED(const auto paths, vendor_cubins(8 << 20));
  std::atomic<unsigned> found = 0;
  check_each(
      paths.size(), [&](auto i) { return paths[i].filename(); },
      [&](auto i) {
        const Bytes stock = must(read_file(paths[i]));
        EXPECT_TRUE(must(lift_and_emit(stock)) == stock) << "lifting and emitting changed the file";
        found += count_ffma(stock);
        check_rewrite(toolkit, stock, Mode::safe, stock.size() < (256 << 10) && i % 4 == 0);
      });
  EXPECT_GT(found, 0U);
  fmt::print("{} cubins with {} FFMA\n", paths.size(), found.load());
}

TEST(VendorCorpus, IsRewrittenAlikeOnAnyNumberOfThreads) {
  FFMAFIX_NEED(const auto paths, vendor_cubins(1 << 20));
  for (const auto& path : paths) {
    const Bytes stock = must(read_file(path));
    EXPECT_TRUE(must(translate(stock, {}, 5)).cubin == rewritten(stock, Mode::safe)) << path;
  }
}

// These are what cuBLAS runs on our users' cards. They have no stack, and few registers to spare.
TEST(VendorCorpus, HandAssembledKernelsLoseTheirFfmaInSafeAndExact) {
  FFMAFIX_NEED(const auto library, vendor_library("cublasLt"));
  const MappedFile file = must(MappedFile::open(library));
  std::vector<Image> images = must(find_images(file.bytes()));
  std::erase_if(images, [](const Image& image) {
    constexpr std::uint64_t kLargestSampled = 600'000;
    return image.kind != ImageKind::cubin || (image.sm != 75 && image.sm != 80) ||
           (!full_sweep() && image.payload.size > kLargestSampled);
  });
  std::atomic<unsigned> cubins = 0, spilling = 0;
  const auto check = [&](std::size_t i) {
    const Bytes stock = must(unpack(images[i].payload));
    const auto has = [&](std::string_view name) { return contains(as_text(stock), name); };
    if (!has(".text.ampere_") && !has(".text.turing_") && !has(".text.volta_")) return;
    if (!full_sweep() && !has("gemm_int8_128x128")) return;
    ++cubins;
    for (const Mode mode : {Mode::safe, Mode::exact}) {
      const Translation translation = must(translate(stock, {.mode = mode}));
      EXPECT_EQ(count_ffma(translation.cubin), 0U);
      for (const KernelReport& kernel : translation.report.kernels)
        spilling += kernel.spill_bytes != 0;
    }
  };
  check_each(
      images.size(), [&](auto i) { return images[i].location; }, check);
  EXPECT_GT(spilling, 0U);
  fmt::print("{} cubins; {} rewritten kernels spill\n", cubins.load(), spilling.load());
}

}  // namespace
}  // namespace ffmafix::test
