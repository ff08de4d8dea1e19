#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "wrapper/cli/subcommands.hpp"
#include "wrapper/preload/load_report.hpp"
#include "wrapper/preload/options.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLibraryName = "libffmafix_preload.so";

std::vector<Option> run_options() {
  std::vector<Option> options(kPolicyOptions.begin(), kPolicyOptions.end());
  options.insert(options.end(), preload::kLoadOptions.begin(), preload::kLoadOptions.end());
  return options;
}

/// In a build folder and in an installation alike, it lies in lib/ beside our bin/.
Result<fs::path> find_library() {
  FFMAFIX_TRY(const fs::path self, process::own_executable());
  const fs::path library = self.parent_path().parent_path() / "lib" / kLibraryName;
  if (::access(library.c_str(), R_OK) == 0) return library;
  return in_file(fail("the interceptor is missing", "build or install ffmafix again").value(),
                 library.string());
}

void prepend(const char* variable, const std::string& item) {
  const std::string old = process::variable(variable);
  ::setenv(variable, (old.empty() ? item : item + ':' + old).c_str(), 1);
}

/// The loader skips a library that it cannot find with a mere warning, and LD_PRELOAD has no way
/// to quote. A path with a space can still be reached through LD_LIBRARY_PATH.
Status add_to_preloads(const fs::path& library) {
  if (library.native().find_first_of(":;$") != std::string::npos) {
    return in_file(fail("the dynamic loader cannot take a path with ':', ';' or '$'",
                        "install ffmafix in another folder")
                       .value(),
                   library.string());
  }
  const bool has_space = library.native().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
  prepend("LD_PRELOAD", has_space ? library.filename() : library);
  return {};
}

/// The loader ignores LD_PRELOAD for a program that changes its user or group.
Status check_preloadable(const std::string& program) {
  const std::vector<fs::path> found =
      program.find('/') != std::string::npos
          ? std::vector<fs::path>{program}
          : process::find_programs(program, process::variable("PATH"));
  struct stat status {};
  if (found.empty() || ::stat(found.front().c_str(), &status) != 0) return {};
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid())) {
    return in_file(fail("no library can be preloaded into a program that changes its user",
                        "put `ffmafix run` after it, as in `sudo ffmafix run -- PROGRAM`")
                       .value(),
                   program);
  }
  return {};
}

Result<Exit> run(const Invocation& invocation) {
  Settings settings = invocation.settings;
  FFMAFIX_TRY(const preload::LoadSettings load, preload::resolve_load_settings(settings));
  FFMAFIX_TRY(const fs::path library, find_library());
  FFMAFIX_CHECK(check_preloadable(invocation.operands.front()));
  FFMAFIX_CHECK(add_to_preloads(library));
  if (!load.report.empty()) {
    FFMAFIX_CHECK(check_json_output(load.report, {invocation.operands.front()}));
    FFMAFIX_CHECK(preload::start_report(load.report));
    // The program may change its folder.
    settings["report"] = {fs::absolute(load.report)};
  }
  for (const Option& option : run_options()) {
    const std::string text = text_of(settings, option);
    if (!text.empty()) ::setenv(variable_of(option).c_str(), text.c_str(), 1);
  }
  // It would make the driver ignore rewritten cubins wherever several share a fatbin.
  ::unsetenv("CUDA_FORCE_PTX_JIT");
  return Failure(process::replace_with(invocation.operands));
}

}  // namespace

Subcommand run_subcommand() {
  return {.name = "run",
          .help = "Run an unmodified program, rewriting its kernels as they load",
          .operands = {{"PROGRAM", "the program and its arguments, after --", Arity::command}},
          .settings = run_options(),
          .run = run};
}

}  // namespace ffmafix::cli
