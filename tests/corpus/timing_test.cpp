// Our timing rules against NVIDIA's code, which is all that we have for the targets that we cannot
// run: they must accept that code, and what we insert must be timed as something in it is.

#include <random>

#include <fmt/core.h>

#include "rewriter/check/check.hpp"
#include "rewriter/container/images.hpp"
#include "rewriter/container/mapped_file.hpp"
#include "rewriter/isa/latency.hpp"
#include "tests/corpus/corpus_fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"
#include "tests/timing/mining.hpp"

namespace ffmafix::test {
namespace {

using Departures = std::vector<std::string>;

void expect_timed_like_nvidias(const Bytes& stock, std::initializer_list<Mode> modes) {
  for (const Mode mode : modes) {
    const Bytes cubin =
        must(translate(stock, {.mode = mode, .rules = {Rule::ffma, Rule::dp4a}})).cubin;
    EXPECT_EQ(departures_from_evidence(stock, cubin), Departures{}) << name_of(mode);
  }
}

/// Calls `check` with a library's cubins for all our targets; outside a full sweep, with about
/// `bytes` of them. Returns how many there were.
std::size_t check_library(const std::filesystem::path& path, std::uint64_t bytes,
                          const std::function<void(const Bytes&)>& check) {
  const auto file = must(container::MappedFile::open(path));
  std::vector<container::Image> images = must(container::find_images(file.bytes()));
  std::ranges::shuffle(images, std::mt19937(1));
  const std::uint64_t largest = bytes / 8;
  std::erase_if(images, [&](const container::Image& image) {
    if (image.kind != container::ImageKind::cubin || !isa::arch_of(image.sm)) return true;
    if (full_sweep()) return false;
    if (image.payload.size > std::min(bytes, largest)) return true;
    bytes -= image.payload.size;
    return false;
  });
  check_each(
      images.size(), [&](auto i) { return images[i].location; },
      [&](auto i) { check(must(container::unpack(images[i].payload))); });
  return images.size();
}

class InsertedCode : public CorpusTest {};

TEST_P(InsertedCode, IsTimedLikeNvidiasInTheSharedKernels) {
  check_cases(sample_of(on_every_target(shared_kernels()), 3), [](const Bytes& stock, auto) {
    expect_timed_like_nvidias(stock, {Mode::safe, Mode::exact});
  });
}

TEST_P(InsertedCode, AndBesideEveryOtherPipeAndInSpills) {
  std::vector<CompileCase> cases =
      on_every_target({read_source(repository_path("tests/timing/probes.cu")),
                       read_source(repository_path("tests/gpu/kernels/busy_registers.cu"))});
  // In CI each toolkit takes the targets that the other has not shown.
  std::erase_if(cases, [&](const CompileCase& each) {
    const std::string& target = each.build.target;
    return !full_sweep() &&
           (GetParam() == ToolkitChoice::user ? target != "sm_80" && target != "sm_90"
                                              : target > "sm_75");
  });
  check_cases(cases, [](const Bytes& stock, auto) {
    expect_timed_like_nvidias(stock, {Mode::split, Mode::exact});
  });
}

// Before CUDA 13.4 these drain, and the code around them has scoreboards.
TEST_P(InsertedCode, AndBesideUnoptimisedTensorInstructions) {
  const Source probes = read_source(repository_path("tests/timing/probes.cu"));
  check_cases(sample_of(on_every_target({probes}, {.flags = {"-Xptxas=-O0"}}), 7,
                        [](const Case& each) { return each.build.target == "sm_80"; }),
              [](const Bytes& stock, auto) { expect_timed_like_nvidias(stock, {Mode::safe}); });
}

TEST_P(InsertedCode, DepartsFromTheEvidenceIfALatencyIsOneCycleShort) {
  check_cases(on_every_target({shared_kernel("div_sqrt")}), [](const Bytes& stock, auto) {
    const Bytes exact = rewritten(stock, Mode::exact);
    const auto departures_with_shorter = [&](unsigned operation, unsigned stall) {
      std::string all;
      const Bytes planted = with_each_word(exact, [&](isa::Word word) {
        const bool is_hit =
            isa::kOperation.get(word) == operation && isa::kStall.get(word) == stall;
        return is_hit ? isa::kStall.set(word, stall - 1) : word;
      });
      for (const std::string& departure : departures_from_evidence(stock, planted))
        all += departure;
      return all;
    };
    constexpr unsigned kFadd = 0x021, kSelect = 0x007;
    EXPECT_PRED2(contains, departures_with_shorter(kFadd, 4),
                 "register fp32 fp32: 3 cycles, not 4");
    // Its reader is an FADD, or a move on the same pipe.
    const std::string after_select = departures_with_shorter(kSelect, 5);
    EXPECT_TRUE(contains(after_select, "register alu fp32: 4 cycles, not 5") ||
                contains(after_select, "register alu imad: 4 cycles, not 5"))
        << after_select;
  });
}

FFMAFIX_WITH_BOTH_TOOLKITS(InsertedCode);

TEST(VendorTiming, IsUnderstoodAndKeptByOurRewrites) {
  for (const char* name : {"cublas", "curand", "cusparse"}) {
    FFMAFIX_NEED(const auto library, vendor_library(name));
    const std::size_t accepted = check_library(
        library, 16 << 20, [](const Bytes& stock) { must(check::check_timing(stock)); });
    const std::size_t kept = check_library(library, 2 << 20, [](const Bytes& stock) {
      expect_timed_like_nvidias(stock, {Mode::safe, Mode::exact});
    });
    fmt::print("{}: {} cubins accepted, {} rewrites mined\n", name, accepted, kept);
  }
}

// Unused parts of a result arrive as late as the parts that ptxas has been seen to wait for.
TEST(VendorTiming, HasNoTensorResultLaterThanOurReach) {
  unsigned longest = 0;
  for (const auto& [arch, timing] : committed_evidence()) {
    for (const auto& [dependence, cycles] : timing.distances) {
      const std::vector<std::string> words = words_of(dependence);
      if (words[0] == "register" && contains(words[1], "MMA") && words[2] == "fp32")
        longest = std::max(longest, cycles);
    }
  }
  EXPECT_GE(longest, 24U);
  EXPECT_LE(longest, isa::kLongestLatency);
}

}  // namespace
}  // namespace ffmafix::test
