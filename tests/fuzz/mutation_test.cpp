// The fuzzers' seeds, and a short seeded run of each fuzzer that needs no libFuzzer.
#include <random>

#include <fmt/core.h>

#include "tests/fuzz/libfuzzer/targets.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/containers/containers.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::test {
namespace {

using Seeds = std::vector<std::string>;

constexpr const char* kSeedKernels[] = {"div_sqrt",    "switch_table",      "function_pointer",
                                        "line_tables", "separate_function", "syscalls"};

Seeds cubin_seeds(const Toolkit& toolkit) {
  Seeds seeds;
  for (const char* kernel : kSeedKernels) {
    for (const char* target : {"sm_80", "sm_90"}) {
      seeds.emplace_back(as_text(must(compile_cubin(toolkit, shared_kernel(kernel), {target}))));
    }
  }
  return seeds;
}

Seeds ptx_seeds(const Toolkit& toolkit) {
  Seeds seeds;
  for (const char* kernel : kSeedKernels) {
    seeds.push_back(must(compile_ptx(toolkit, shared_kernel(kernel))));
  }
  return seeds;
}

Seeds fatbin_seeds(const Toolkit& toolkit) {
  Seeds seeds;
  for (const char* compression : {"none", "speed", "size"}) {
    seeds.emplace_back(as_text(sample_fatbin(toolkit, {{80}, 75, compression})));
  }
  return seeds;
}

/// What each script leaves in `out`, given k.c with two fatbins, of which `packed` is one.
Seeds built_seeds(const Toolkit& toolkit, const std::vector<std::string>& scripts) {
  const TemporaryFolder folder;
  const auto fatbin = folder.write("packed", as_text(sample_fatbin(toolkit, {{80}, {}, "size"})));
  folder.write("k.c", host_source("k", {fatbin, fatbin}));
  Seeds seeds;
  for (const std::string& script : scripts) {
    process::Command command = process::shell("rm -f out && " + script);
    command.directory = folder.path();
    must(output_of(command));
    seeds.push_back(read_text(folder / "out"));
  }
  return seeds;
}

Seeds host_seeds(const Toolkit& toolkit) {
  const std::string link = "cc -fPIC -shared -nostdlib -Wl,-z,noseparate-code k.c -o out";
  return built_seeds(toolkit,
                     {"cc -c k.c -o out", link, link + " -Wl,--build-id=none",
                      "cc -c k.c -o out && cat packed >> out && tail -c +81 packed >> out"});
}

Seeds archive_seeds(const Toolkit& toolkit) {
  return built_seeds(toolkit, {"cc -c k.c -o a-name-of-over-16.o && ar rcs out *.o packed k.c",
                               "ar rcs inner.a packed && ar rcS out inner.a packed"});
}

Seeds launch_seeds(const Toolkit& /*toolkit*/) {
  return {read_text(repository_path("samples/matmul.json")),
          read_text(repository_path("samples/waves.json"))};
}

struct Reader {
  std::string name;
  Seeds (*seeds)(const Toolkit&);
};

std::ostream& operator<<(std::ostream& stream, const Reader& reader) {
  return stream << reader.name;
}

/// Headers lie at both ends of these files, so half of the changes go there.
std::string mutated(std::string bytes, std::mt19937& random) {
  constexpr std::size_t kHeaderBytes = 1024;
  for (unsigned count = 1 + random() % 4; count > 0; --count) {
    const std::size_t reach = random() % 2 ? bytes.size() : std::min(bytes.size(), kHeaderBytes);
    const std::size_t at = random() % reach;
    bytes[random() % 2 ? at : bytes.size() - 1 - at] = char(random() % 4 == 0 ? 0xff : random());
  }
  if (random() % 8 == 0) bytes.resize(random() % bytes.size());
  return bytes;
}

class Readers : public testing::TestWithParam<Reader> {};

TEST_P(Readers, AcceptTheirSeedsAndSurviveDamageToThem) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  const std::string& name = GetParam().name;
  const fuzz::Target target = fuzz::target_named(name);
  const Seeds seeds = GetParam().seeds(toolkit);
  const std::filesystem::path corpus = process::variable("FFMAFIX_FUZZ_SEEDS");
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (!corpus.empty()) write_text(corpus / name / fmt::format("seed-{}", i), seeds[i]);
    EXPECT_TRUE(target(as_bytes(seeds[i]))) << "seed " << i;
  }
  constexpr unsigned kRounds = 120;
  std::mt19937 random(1);
  unsigned refused = 0;
  for (unsigned round = 0; round < kRounds; ++round) {
    const std::string text = mutated(seeds[round % seeds.size()], random);
    // An exact allocation lets ASan see a read past the end.
    refused += !target(Bytes(text.begin(), text.end()));
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kRounds);
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Readers,
                         testing::Values(Reader{"cubin", cubin_seeds}, Reader{"ptx", ptx_seeds},
                                         Reader{"fatbin", fatbin_seeds}, Reader{"host", host_seeds},
                                         Reader{"archive", archive_seeds},
                                         Reader{"launch", launch_seeds}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ffmafix::test
