#include "wrapper/nvcc/real_nvcc.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"
#include "wrapper/nvcc/long_link.hpp"
#include "wrapper/process/pip_toolkit.hpp"

namespace ffmafix::nvcc {
namespace fs = std::filesystem;
namespace {

/// Set for the nvcc that we start. Seeing it means that this "nvcc" is a script that calls us.
constexpr const char* kNestingVariable = "_FFMAFIX_PLANNING";
constexpr const char* kChooseNvcc =
    "put the toolkit's bin/ on PATH, or name its nvcc with --ffmafix-nvcc=PROGRAM or FFMAFIX_NVCC";

/// Whether a file called nvcc stands for something that would call nvcc in turn. Where our own
/// installation has a link, our wheel has a script.
bool is_stand_in(const fs::path& program) {
  std::error_code error;
  const fs::path real = fs::canonical(program, error), name = real.filename();
  return name == "ffmafix-nvcc" || name == "ccache" || name == "sccache" ||
         real.native().ends_with("/libexec/ffmafix/nvcc") ||
         fs::equivalent(program, process::own_executable().value_or(""), error);
}

std::vector<fs::path> candidates(const std::string& chosen) {
  if (contains(chosen, "/")) {
    const fs::path path = chosen;
    return process::find_programs(path.filename().string(), path.parent_path().string());
  }
  if (!chosen.empty()) return process::find_programs(chosen, process::variable("PATH"));
  std::vector<fs::path> found = process::find_programs("nvcc", process::variable("PATH"));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string root = process::variable(name);
    if (root.empty()) continue;
    for (fs::path& program : process::find_programs("nvcc", root + "/bin")) {
      found.push_back(std::move(program));
    }
  }
  for (fs::path& program : process::find_pip_cuda_programs("nvcc")) {
    found.push_back(std::move(program));
  }
  return found;
}

Result<DryRun> ask(const fs::path& nvcc, const Arguments& arguments, const fs::path& scratch,
                   const std::vector<std::string>& more_options) {
  process::Command command{.words = {nvcc, "-dryrun"}, .environment = arguments.environment};
  command.words.insert(command.words.end(), arguments.for_nvcc.begin(), arguments.for_nvcc.end());
  command.words.insert(command.words.end(), more_options.begin(), more_options.end());
  command.environment["TMPDIR"] = scratch;
  command.environment[kNestingVariable] = "1";
  FFMAFIX_TRY(process::Finished finished, process::run(command));
  if (finished.code == 128 + SIGXFSZ) {
    return fail("nvcc's plan exceeds the limit on the size of files", "raise `ulimit -f`");
  }
  return DryRun{parse_plan(finished.err), finished.code, std::move(finished.out)};
}

}  // namespace

Result<fs::path> find_nvcc(const Settings& settings) {
  if (!process::variable(kNestingVariable).empty()) {
    return fail("the program that was taken for nvcc calls ffmafix-nvcc", kChooseNvcc);
  }
  const std::string chosen = value_of(settings, "nvcc");
  const std::vector<fs::path> found = candidates(chosen);
  const auto real = std::ranges::find_if_not(found, is_stand_in);
  if (real != found.end()) {
    // nvcc looks for its toolkit beside the name that it was called by.
    return fs::is_symlink(*real) ? fs::canonical(*real) : *real;
  }
  if (chosen.empty()) return fail("cannot find nvcc on PATH, CUDA_HOME or CUDA_PATH", kChooseNvcc);
  return fail(fmt::format("cannot use {} as nvcc: {}", chosen,
                          found.empty() ? "there is no such program" : "it is a wrapper itself"),
              kChooseNvcc);
}

Result<DryRun> dry_run(const fs::path& nvcc, const Arguments& arguments, const fs::path& scratch) {
  FFMAFIX_TRY(DryRun answer, ask(nvcc, arguments, scratch, {}));
  if (answer.code != 0 || !has_hidden_link(answer.plan.steps)) return answer;
  if (!arguments.keeps_intermediates()) {
    // Only a dry run that keeps its files leaves nvlink's options file behind.
    FFMAFIX_TRY(DryRun kept, ask(nvcc, arguments, scratch, {"--keep", "--keep-dir", scratch}));
    if (kept.code != 0) return kept;
    answer.plan.steps = std::move(kept.plan.steps);
  }
  FFMAFIX_CHECK(reveal_links(answer.plan.steps));
  if (!arguments.keeps_intermediates()) separate_objects(answer.plan.steps);
  return answer;
}

}  // namespace ffmafix::nvcc
