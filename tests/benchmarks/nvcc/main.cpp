// Times a compile through ffmafix-nvcc against stock nvcc's, in turns within one run.
//   nvcc_benchmark [ROUNDS [SOURCE...]]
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

/// With a dependency file, as CMake compiles.
double seconds_to_compile(const fs::path& compiler, const fs::path& source,
                          const Toolkit& toolkit) {
  const TemporaryFolder folder;
  const auto start = std::chrono::steady_clock::now();
  must(output_of({.words = {compiler, "-arch=sm_80", "-MD", "-c", source, "-o", folder / "k.o"},
                  .environment = {{"FFMAFIX_NVCC", toolkit.nvcc}}}));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

void compare(const fs::path& source, int rounds, const Toolkit& toolkit) {
  std::vector<double> stock;
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    stock.push_back(seconds_to_compile(toolkit.nvcc, source, toolkit));
    ratios.push_back(seconds_to_compile(build_path("bin/ffmafix-nvcc"), source, toolkit) /
                     stock.back());
  }
  fmt::print("{:<24} stock {:.3f} s, wrapper {:.3f} times that (medians of {} pairs)\n",
             source.filename().string(), median(stock), median(ratios), rounds);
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
