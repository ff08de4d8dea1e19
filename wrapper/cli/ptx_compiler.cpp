#include "wrapper/cli/ptx_compiler.hpp"

#include <sys/mman.h>

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/preload/compiler.hpp"
#include "wrapper/process/descriptor.hpp"
#include "wrapper/process/pip_toolkit.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFindPtxas =
    "put the ptxas of a toolkit as new as this file's on PATH, or start the program with `ffmafix "
    "run`";

/// What an option in a fatbin changes.
enum class Effect { messages, line_tables, code };

struct PtxasOption {
  std::string_view name;
  Effect effect;
  bool takes_value = false;
};

/// The file is not trusted with any other option: some name files for ptxas to read and write.
constexpr PtxasOption kPtxasOptions[] = {
    {"-v", Effect::messages},
    {"--verbose", Effect::messages},
    {"-w", Effect::messages},
    {"--disable-warnings", Effect::messages},
    {"-Werror", Effect::messages},
    {"--warning-as-error", Effect::messages},
    {"-warn-spills", Effect::messages},
    {"--warn-on-spills", Effect::messages},
    {"-warn-lmem-usage", Effect::messages},
    {"--warn-on-local-memory-usage", Effect::messages},
    {"-warn-double-usage", Effect::messages},
    {"--warn-on-double-precision-use", Effect::messages},
    {"-suppress-stack-size-warning", Effect::messages},
    {"--suppress-stack-size-warning", Effect::messages},
    {"-lineinfo", Effect::line_tables},
    {"--generate-line-info", Effect::line_tables},
    {"-c", Effect::code},
    {"--compile-only", Effect::code},
    {"-g", Effect::code},
    {"--device-debug", Effect::code},
    {"--dont-merge-basicblocks", Effect::code},
    {"--return-at-end", Effect::code},
    {"-O0", Effect::code},
    {"-O1", Effect::code},
    {"-O2", Effect::code},
    {"-O3", Effect::code},
    {"-O", Effect::code, true},
    {"--opt-level", Effect::code, true},
    {"-fmad", Effect::code, true},
    {"--fmad", Effect::code, true},
    {"-maxrregcount", Effect::code, true},
    {"--maxrregcount", Effect::code, true},
    {"-dlcm", Effect::code, true},
    {"--def-load-cache", Effect::code, true},
    {"-dscm", Effect::code, true},
    {"--def-store-cache", Effect::code, true},
    {"--allow-expensive-optimizations", Effect::code, true},
    {"--register-usage-level", Effect::code, true},
};

struct PtxasOptions {
  std::vector<std::string> words;
  bool change_code = false;
};

Result<PtxasOptions> options_of(const PtxJob& job) {
  std::vector<std::string> words = split(job.options, ' ');
  std::erase(words, "");
  if (job.relocatable) words.emplace_back("--compile-only");
  PtxasOptions options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    const auto* row =
        std::ranges::find(kPtxasOptions, word.substr(0, word.find('=')), &PtxasOption::name);
    if (row == std::end(kPtxasOptions)) {
      return fail(fmt::format("it asks for the option {} of ptxas, which is not known", word),
                  "start the program with `ffmafix run`");
    }
    if (row->takes_value && word == row->name && i + 1 < words.size()) word += '=' + words[++i];
    if (row->effect != Effect::messages && std::ranges::count(options.words, word) == 0) {
      options.words.push_back(word);
    }
    options.change_code = options.change_code || row->effect == Effect::code;
  }
  return options;
}

std::vector<fs::path> find_ptxas() {
  std::vector<std::string> folders;
  if (const fs::path nvcc = process::variable("FFMAFIX_NVCC"); nvcc.has_parent_path()) {
    folders.push_back(nvcc.parent_path());
  }
  folders.push_back(process::variable("PATH"));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string root = process::variable(name);
    if (!root.empty()) folders.push_back(root + "/bin");
  }
  for (const fs::path& ptxas : process::find_pip_cuda_programs("ptxas")) {
    folders.push_back(ptxas.parent_path());
  }
  std::erase(folders, "");
  std::vector<fs::path> found;
  for (const fs::path& program : process::find_programs("ptxas", join(folders, ":"))) {
    std::error_code error;
    const auto is_same = [&](const fs::path& known) {
      return fs::equivalent(known, program, error);
    };
    if (std::ranges::none_of(found, is_same)) found.push_back(program);
  }
  return found;
}

/// Both files are in memory, so that no end of this process leaves one behind.
Result<Bytes> assemble(const fs::path& ptxas, const PtxJob& job, const PtxasOptions& options) {
  const process::Descriptor input(::memfd_create("ptx", MFD_CLOEXEC));
  if (!input) return fail("cannot make a file in memory");
  process::Command command{
      .words = {ptxas, "-w", fmt::format("-arch=sm_{}{}", job.sm, job.specific ? "a" : ""),
                "/proc/self/fd/0", "-o", "/proc/self/fd/1"},
      .input = fmt::format("/proc/self/fd/{}", input.get())};
  command.words.insert(command.words.end(), options.words.begin(), options.words.end());
  FFMAFIX_CHECK(write_file(command.input, as_bytes(job.text)));
  FFMAFIX_TRY(const process::Finished finished, process::run(command));
  if (finished.code == 0) return Bytes(finished.out.begin(), finished.out.end());
  std::string_view message = finished.err;
  message = message.substr(0, message.find('\n'));
  // Its first words name the input, which the user does not know.
  if (const std::size_t colon = message.find(" : "); colon != std::string_view::npos) {
    message.remove_prefix(colon + 3);
  }
  return fail(fmt::format("{} cannot compile it for sm_{}: {}", ptxas.string(), job.sm,
                          message.empty() ? fmt::format("exit status {}", finished.code) : message),
              kFindPtxas);
}

Result<Bytes> compile_with_driver(const PtxJob& job) {
  const std::string text(job.text);
  const preload::LinkJob link{
      preload::InputType::ptx,
      {as_bytes({text.c_str(), text.size() + 1})},
      job.specific ? preload::LinkTarget::specific : preload::LinkTarget::plain};
  preload::LoadResult<Bytes> cubin = preload::Compiler({}).compile(link, {.sm = job.sm});
  if (!cubin) return fail(cubin.error().error.cause, kFindPtxas);
  return std::move(*cubin);
}

}  // namespace

bool InstalledCompiler::Ptxas::knows(unsigned sm) const {
  return contains(help, fmt::format("'sm_{}'", sm));
}

const std::vector<InstalledCompiler::Ptxas>& InstalledCompiler::assemblers() {
  std::call_once(assemblers_found_, [&] {
    for (const fs::path& program : find_ptxas()) {
      const Result<process::Finished> help = process::run({.words = {program, "--help"}});
      if (help && help->code == 0) assemblers_.push_back({program, help->out});
    }
  });
  return assemblers_;
}

bool InstalledCompiler::has_driver() {
  std::call_once(driver_started_, [&] {
    // The context stays, since each compile would otherwise make one.
    const Result<cuda::Driver> driver = cuda::Driver::load();
    cuda::Handle context = nullptr;
    has_driver_ = driver && driver->call("cuInit", 0U) &&
                  driver->call("cuDevicePrimaryCtxRetain", &context, 0);
  });
  return has_driver_;
}

bool InstalledCompiler::lacks(unsigned sm) {
  const auto [known, is_new] = lacking_.try_emplace(sm);
  if (is_new) known->second = is_unknown_to_all(sm);
  return known->second;
}

bool InstalledCompiler::is_unknown_to_all(unsigned sm) {
  const auto knows = [&](const Ptxas& ptxas) { return ptxas.knows(sm); };
  if (std::ranges::any_of(assemblers(), knows)) return false;
  if (!has_driver()) return !assemblers().empty();
  constexpr std::string_view kAnyPtx =
      ".version 6.3\n.target sm_70\n.address_size 64\n.entry k() { ret; }\n";
  return !compile_with_driver({.text = kAnyPtx, .sm = sm});
}

Result<Bytes> InstalledCompiler::compile(const PtxJob& job) {
  FFMAFIX_TRY(const PtxasOptions options, options_of(job));
  std::optional<Error> first;
  for (const Ptxas& ptxas : assemblers()) {
    if (!ptxas.knows(job.sm)) continue;
    Result<Bytes> cubin = assemble(ptxas.program, job, options);
    if (cubin) return cubin;
    if (!first) first = cubin.error();
  }
  // The driver's linker takes none of ptxas's options, and makes no relocatable code.
  const bool driver_serves = !options.change_code && has_driver();
  if (driver_serves) {
    Result<Bytes> cubin = compile_with_driver(job);
    if (cubin || !first) return cubin;
  }
  if (first) return Failure(*first);
  return fail(fmt::format("there is no ptxas for sm_{}, and {}", job.sm,
                          options.change_code ? "the driver does not take its options"
                                              : "no driver with a card"),
              kFindPtxas);
}

}  // namespace ffmafix::cli
