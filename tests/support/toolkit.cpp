#include "tests/support/toolkit.hpp"

#include <cstdlib>
#include <ostream>

#include "rewriter/support/toolkits.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace fs = std::filesystem;
namespace {

constexpr const char* kSetupRemedy =
    "install micromamba or conda, then run toolchain/setup.sh matrix";

Result<fs::path> find_nvcc() {
  if (auto on_path = find_program("nvcc")) return on_path;
  for (const char* root : {std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH")}) {
    if (root != nullptr && fs::exists(fs::path(root) / "bin/nvcc")) {
      return fs::path(root) / "bin/nvcc";
    }
  }
  if (fs::exists("/usr/local/cuda/bin/nvcc")) return "/usr/local/cuda/bin/nvcc";
  return fail("there is no nvcc", "install CUDA 12 or 13 and put its bin folder on PATH");
}

Result<Toolkit> toolkit_around(const fs::path& nvcc) {
  FFMAFIX_TRY(const std::string version, output_of({.words = {nvcc, "--version"}}));
  return Toolkit{.release = std::string(between(version, "release ", ",")), .nvcc = nvcc};
}

Result<Toolkit> installed_toolkit(const std::string& release) {
  const fs::path nvcc = repository_path(".toolkits/cuda-" + release + "/bin/nvcc");
  if (!fs::exists(nvcc)) return fail("CUDA " + release + " is not in .toolkits", kSetupRemedy);
  return Toolkit{.release = release, .nvcc = nvcc};
}

}  // namespace

std::vector<std::string> Toolkit::targets() const {
  std::vector<std::string> all(std::begin(kTargets), std::end(kTargets));
  if (release >= "13") all.erase(all.begin());
  if (release < "12") all.pop_back();
  return all;
}

fs::path Toolkit::root() const { return fs::weakly_canonical(nvcc).parent_path().parent_path(); }

Result<fs::path> Toolkit::tool(std::string_view name) const {
  for (const fs::path& folder : {root(), repository_path(".toolkits/tools-" + release)}) {
    if (fs::exists(folder / "bin" / name)) return folder / "bin" / name;
  }
  return fail("CUDA " + release + " has no " + std::string(name) + " here", kSetupRemedy);
}

Result<Toolkit> default_toolkit() { return find_nvcc().and_then(toolkit_around); }

Result<Toolkit> older_toolkit() { return installed_toolkit(kOlderRelease); }

Result<Toolkit> newest_toolkit() { return installed_toolkit(kTestedToolkits.newest.name()); }

std::vector<std::string> matrix_releases() {
  return {kTestedToolkits.oldest.name(), "12.0", kOlderRelease, "13.0",
          kTestedToolkits.newest.name()};
}

Result<Toolkit> toolkit_of_release(const std::string& release) {
  const Result<Toolkit> own = default_toolkit();
  return own && own->release == release ? own : installed_toolkit(release);
}

Result<Toolkit> front_end_of(const Toolkit& toolkit) {
  return toolkit.release < "12" ? toolkit_of_release("12.0") : toolkit;
}

Result<Toolkit> toolkit_of(ToolkitChoice choice) {
  if (choice == ToolkitChoice::newest) return newest_toolkit();
  return choice == ToolkitChoice::user ? default_toolkit() : older_toolkit();
}

std::ostream& operator<<(std::ostream& stream, ToolkitChoice choice) {
  constexpr const char* kNames[] = {"user", "older", "newest"};
  return stream << kNames[unsigned(choice)];
}

Result<std::string> disassemble(const Toolkit& toolkit, ByteView cubin,
                                std::vector<std::string> options) {
  FFMAFIX_TRY(const fs::path nvdisasm, toolkit.tool("nvdisasm"));
  const TemporaryFolder folder;
  options.insert(options.begin(), nvdisasm);
  options.push_back(folder.write("code.cubin", as_text(cubin)));
  return output_of({.words = options});
}

}  // namespace ffmafix::test
