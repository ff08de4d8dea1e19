#include "tests/support/compile.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/text.hpp"
#include "wrapper/process/descriptor.hpp"

namespace ffmafix::test {
namespace fs = std::filesystem;
namespace {

using Words = std::vector<std::string>;

Words header_words(std::string_view text, std::string_view label) {
  return words_of(between(text, label, "\n"), " ,\r");
}

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// A source's `// ptx: compute_NN` line makes one PTX serve all its targets.
std::string virtual_architecture(const Toolkit& toolkit, const Source& source,
                                 const std::string& target) {
  if (const Words chosen = header_words(source.text, "// ptx:"); !chosen.empty()) return chosen[0];
  if (target == "sm_86" || target == "sm_89") return "compute_80";
  if (target == "sm_75" && toolkit.targets().front() == "sm_70") return "compute_70";
  return "compute" + target.substr(target.find('_'));
}

Words flags_for(const Toolkit& toolkit, const Source& source, const Build& build) {
  Words flags = source.flags() + build.flags;
  if (toolkit.release < "12.4")
    std::erase_if(flags, [](const std::string& flag) { return flag.starts_with("--jump-table"); });
  return flags;
}

bool is_linked(const Source& source, const Build& build) {
  return build.link && std::ranges::count(source.flags() + build.flags, "-rdc=true") > 0;
}

/// FNV-1a: the same in every program that shares the cache.
std::uint64_t fingerprint(const Words& parts) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::string& part : parts) {
    for (const unsigned char byte : part + '\0') hash = (hash ^ byte) * 0x100000001b3;
  }
  return hash;
}

/// The cached file for `source` built with `options`; `make` supplies a missing one.
Result<std::string> cached(const Toolkit& toolkit, const Source& source, const Words& options,
                           std::string_view extension,
                           const std::function<Result<std::string>()>& make) {
  const std::uint64_t key = fingerprint(options + Words{source.text});
  const fs::path path =
      cache_folder() / toolkit.release / fmt::format("{}-{:016x}.{}", source.name, key, extension);
  if (fs::exists(path)) return read_text(path);
  if (toolkit.nvcc.empty()) {
    return fail(fmt::format("the cache lacks {}", path.string()),
                fmt::format("fill it on a machine that has CUDA {}", toolkit.release));
  }
  // Tests run side by side and ask for the same kernels: one compiles, the others wait.
  fs::create_directories(path.parent_path());
  const process::Descriptor lock(
      ::open((path.string() + ".lock").c_str(), O_CREAT | O_CLOEXEC, 0666));
  ::flock(lock.get(), LOCK_EX);
  if (fs::exists(path)) return read_text(path);
  FFMAFIX_TRY(std::string contents, make());
  write_text(path, contents);
  return contents;
}

Result<std::string> run_nvcc(const Toolkit& toolkit, const Words& options, const std::string& input,
                             std::string_view contents) {
  const TemporaryFolder folder;
  folder.write(input, contents);
  const Words command = Words{toolkit.nvcc, "-Wno-deprecated-gpu-targets"} + options;
  FFMAFIX_CHECK(
      output_of({.words = command + Words{input, "-o", "output"}, .directory = folder.path()}));
  return read_text(folder / "output");
}

}  // namespace

Words Source::flags() const { return header_words(text, "// flags:"); }

bool Source::supports(std::string_view target) const {
  const Words targets = header_words(text, "// targets:");
  return targets.empty() || std::ranges::count(targets, target) > 0;
}

Source read_source(const fs::path& path) {
  constexpr std::string_view kInclude = "#include \"";
  std::string text = read_text(path);
  for (auto at = text.find(kInclude); at != text.npos; at = text.find(kInclude, at)) {
    const std::string_view header = between(std::string_view(text).substr(at), kInclude, "\"");
    text.replace(at, kInclude.size() + header.size() + 1, read_text(repository_path(header)));
  }
  return {.name = path.stem(), .text = std::move(text)};
}

Source shared_kernel(std::string_view name) {
  return read_source(repository_path(fmt::format("tests/kernels/{}.cu", name)));
}

Source fault_source(std::string_view name) {
  return read_source(repository_path(fmt::format("tests/faults/{}.cu", name)));
}

std::vector<Source> shared_kernels() {
  std::vector<Source> sources;
  for (const auto& entry : fs::directory_iterator(repository_path("tests/kernels"))) {
    if (entry.path().extension() == ".cu") sources.push_back(read_source(entry.path()));
  }
  std::ranges::sort(sources, {}, &Source::name);
  return sources;
}

bool can_build(const Toolkit& toolkit, const Source& source, const Build& build) {
  // The linker that 11.8 borrows refuses its objects for sm_90.
  return source.supports(build.target) &&
         !(toolkit.release < "12" && build.target == "sm_90" && is_linked(source, build));
}

Result<std::string> compile_ptx(const Toolkit& toolkit, const Source& source, const Build& build) {
  FFMAFIX_TRY(const Toolkit front_end, front_end_of(toolkit));
  if (front_end.release != toolkit.release) {
    constexpr std::string_view kOfFrontEnd = ".version 8.0";
    FFMAFIX_TRY(std::string ptx, compile_ptx(front_end, source, build));
    return ptx.replace(ptx.find(kOfFrontEnd), kOfFrontEnd.size(), ".version 7.8");
  }
  Words options = Words{"-ptx", "-arch=" + virtual_architecture(toolkit, source, build.target)} +
                  flags_for(toolkit, source, build);
  std::erase_if(options, [](const std::string& option) { return option.starts_with("-Xptxas="); });
  return cached(toolkit, source, options, "ptx",
                [&] { return run_nvcc(toolkit, options, source.name + ".cu", source.text); });
}

Result<Bytes> compile_cubin(const Toolkit& toolkit, const Source& source, const Build& build) {
  const Words to_cubin = {"-cubin", "-arch=" + build.target};
  const Words options = to_cubin + flags_for(toolkit, source, build);
  const bool link = is_linked(source, build);
  const auto make = [&]() -> Result<std::string> {
    FFMAFIX_TRY(const std::string ptx, compile_ptx(toolkit, source, build));
    FFMAFIX_TRY(std::string cubin, run_nvcc(toolkit, options, source.name + ".ptx", ptx));
    if (!link) return cubin;
    FFMAFIX_TRY(const Toolkit front_end, front_end_of(toolkit));
    return run_nvcc(front_end, to_cubin + Words{"-dlink"}, source.name + ".cubin", cubin);
  };
  FFMAFIX_TRY(const std::string cubin,
              cached(toolkit, source, options, link ? "linked.cubin" : "cubin", make));
  return Bytes(cubin.begin(), cubin.end());
}

}  // namespace ffmafix::test
