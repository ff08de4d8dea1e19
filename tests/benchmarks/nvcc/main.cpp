// Times a compile through ffmafix-nvcc against stock nvcc's, in turns within one run.
//   nvcc_benchmark [ROUNDS [SOURCE...]]
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include <fmt/core.h>

#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/toolkit.hpp"

namespace ffmafix::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSources[] = {"tests/command-lines/axpy.cu", "samples/matmul.cu",
                                    "samples/waves.cu"};

/// In seconds. On a busy machine the processor's time is the steadier of the two.
struct Time {
  double wall = 0;
  double processor = 0;
};

Time now() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = [](timeval time) { return time.tv_sec + time.tv_usec / 1e6; };
  return {
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
      seconds(usage.ru_utime) + seconds(usage.ru_stime)};
}

/// With a dependency file, as CMake compiles.
Time time_to_compile(const fs::path& compiler, const fs::path& source, const Toolkit& toolkit) {
  const TemporaryFolder folder;
  const Time start = now();
  must(output_of({.words = {compiler, "-arch=sm_80", "-MD", "-c", source, "-o", folder / "k.o"},
                  .environment = {{"FFMAFIX_NVCC", toolkit.nvcc}}}));
  const Time end = now();
  return {end.wall - start.wall, end.processor - start.processor};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

void compare(const fs::path& source, int rounds, const Toolkit& toolkit) {
  std::vector<double> wall;
  std::vector<double> processor;
  for (int round = 0; round < rounds; ++round) {
    const Time stock = time_to_compile(toolkit.nvcc, source, toolkit);
    const Time ours = time_to_compile(build_path("bin/ffmafix-nvcc"), source, toolkit);
    wall.push_back(ours.wall / stock.wall);
    processor.push_back(ours.processor / stock.processor);
  }
  fmt::print("{:<16} wall time {:.3f} of stock's, processor time {:.3f} (medians of {} pairs)\n",
             source.filename().string(), median(wall), median(processor), rounds);
  std::fflush(stdout);
}

}  // namespace
}  // namespace ffmafix::test

int main(int argc, char** argv) try {
  using namespace ffmafix::test;
  const Toolkit toolkit = must(default_toolkit());
  const int rounds = argc > 1 ? std::stoi(argv[1]) : 15;
  for (int index = 2; index < argc; ++index) compare(argv[index], rounds, toolkit);
  if (argc > 2) return 0;
  for (const char* source : kSources) compare(repository_path(source), rounds, toolkit);
  return 0;
} catch (const std::exception& exception) {
  fmt::print(stderr, "{}\n", exception.what());
  return 2;
}
