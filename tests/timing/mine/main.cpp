// Prints evidence.txt: the timing of what each toolkit's ptxas makes of probes.cu and the shared
// kernels, and of the libraries that are given as arguments.

#include <algorithm>
#include <mutex>

#include <fmt/core.h>

#include "rewriter/container/images.hpp"
#include "rewriter/container/mapped_file.hpp"
#include "rewriter/cubin/target.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/parallel.hpp"
#include "tests/timing/mining.hpp"

namespace ffmafix::test {
namespace {

class Collector {
 public:
  void add(ByteView cubin) {
    const auto [arch, timing] = mine_timing(cubin);
    const std::lock_guard lock(mutex_);
    evidence_[arch].merge(timing);
  }

  void add_compiled(const Toolkit& toolkit) {
    std::vector<std::pair<Source, Build>> cases;
    const Source probes = read_source(repository_path("tests/timing/probes.cu"));
    for (const std::string& target : toolkit.targets()) {
      if (!target.ends_with('a')) cases.emplace_back(probes, Build{target});
      for (const Source& source : shared_kernels()) {
        if (!can_build(toolkit, source, {target})) continue;
        cases.emplace_back(source, Build{target});
        if (!target.ends_with('a')) cases.emplace_back(source, Build{target, {"-Xptxas=-O0"}});
      }
    }
    parallel_for(cases.size(), [&](std::size_t i) {
      add(must(compile_cubin(toolkit, cases[i].first, cases[i].second)));
    });
  }

  /// Hand-assembled cubins, which have no frame table, take liberties that ptxas does not.
  void add_library(const char* path) {
    const auto file = must(container::MappedFile::open(path));
    const std::vector<container::Image> images = must(container::find_images(file.bytes()));
    parallel_for(images.size(), [&](std::size_t i) {
      if (images[i].kind != container::ImageKind::cubin || !isa::arch_of(images[i].sm)) return;
      const Bytes cubin = must(container::unpack(images[i].payload));
      const cubin::Cubin elf = must(cubin::read(cubin));
      if (cubin::find_section(elf, ".debug_frame") &&
          std::ranges::any_of(elf.sections, cubin::is_code))
        add(cubin);
    });
  }

  const Evidence& evidence() const { return evidence_; }

 private:
  std::mutex mutex_;
  Evidence evidence_;
};

}  // namespace
}  // namespace ffmafix::test

int main(int argc, char** argv) try {
  using namespace ffmafix::test;
  Collector collector;
  for (const std::string& release : matrix_releases())
    collector.add_compiled(must(toolkit_of_release(release)));
  for (int i = 1; i < argc; ++i) collector.add_library(argv[i]);
  fmt::print("{}", to_text(collector.evidence()));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
