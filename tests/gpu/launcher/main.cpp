// Launches shared kernels from cubin files, as a subject for compute-sanitizer and ncu.

#include <filesystem>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "tests/gpu/harness/machine.hpp"
#include "tests/support/must.hpp"

int main(int argc, char** argv) try {
  using namespace ffmafix;
  // They all stay loaded: ncu crashes at random in a process that unloads many.
  std::vector<test::gpu::Module> modules;
  for (const std::filesystem::path path : std::span(argv + 1, argc - 1)) {
    test::run_shared_kernel(modules.emplace_back(test::must(read_file(path))), path.stem());
  }
  fmt::print("launched {} kernels\n", argc - 1);
  std::fflush(stdout);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "launch_kernels: %s\n", error.what());
  return 1;
}
