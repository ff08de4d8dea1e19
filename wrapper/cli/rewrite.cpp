#include <sys/stat.h>
#include <unistd.h>

#include "rewriter/report/rewrite_json.hpp"
#include "wrapper/cli/in_place.hpp"
#include "wrapper/cli/ptx_compiler.hpp"
#include "wrapper/cli/rewrite_text.hpp"
#include "wrapper/cli/subcommands.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

/// Nothing for a pipe. A copy with another owner or group must not run as them.
std::optional<fs::perms> permissions_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const bool ours = status.st_uid == ::geteuid() && status.st_gid == ::getegid();
  return fs::perms(status.st_mode) & (ours ? fs::perms::mask : fs::perms::all);
}

/// Writes both files or neither.
Status write_results(const Rewrite& result, const fs::path& input, const fs::path& output,
                     const fs::path& report) {
  std::error_code missing;
  const std::optional<FileMetadata> in_place =
      fs::equivalent(input, output, missing) ? read_metadata(input) : std::nullopt;
  std::vector<OutputFile> files = {
      {output, result.contents.parts(), in_place ? std::nullopt : permissions_of(input)}};
  const std::string json = report.empty() ? "" : to_json(result.report);
  const ByteView json_bytes = as_bytes(json);
  if (!report.empty()) files.push_back({report, {&json_bytes, 1}});
  FFMAFIX_CHECK(write_outputs(files));
  if (in_place) warn_of_lost_metadata(output, *in_place);
  return {};
}

/// The output's folder is known to have room for the code, and TMPDIR may lie in memory.
fs::path spool_folder_for(const fs::path& output) {
  if (!is_stream(output)) return fs::absolute(output).parent_path();
  const std::string chosen = process::variable("TMPDIR");
  return chosen.empty() ? "/tmp" : chosen;
}

Result<Exit> rewrite(const Invocation& invocation) {
  if (invocation.has("in-place")) return rewrite_in_place(invocation);
  if (invocation.operands.size() > 1) {
    return fail("only --in-place takes several paths", "add it, or rewrite one file at a time");
  }
  const std::string& input = invocation.operands.front();
  const std::string output = output_path(value_of(invocation.settings, "output"));
  if (output.empty()) return fail("no output file was given", "add -o OUT, or --in-place");
  if (output == kStandardOutput && ::isatty(STDOUT_FILENO) != 0) {
    return fail("standard output is a terminal", "redirect it, or give -o a file");
  }
  const std::string report = output_path(value_of(invocation.settings, "report"));
  FFMAFIX_CHECK(check_json_replacement(report, {input, output}));
  InstalledCompiler compiler;
  FFMAFIX_TRY(const auto job,
              RewriteJob::run(input, input, invocation.policy, compiler, spool_folder_for(output)));
  FFMAFIX_CHECK(write_results(job->result, input, output, report));
  const Exit exit = tell_outcome(*job, input, output);
  warn_of_unmatched(job->exact.unmatched_patterns, input);
  if (!job->result.passed.empty()) print_note({note_on_passed(job->result.passed)});
  return exit;
}

}  // namespace

Subcommand rewrite_subcommand() {
  return {.name = "rewrite",
          .help = "Remove FFMA from a file, or from a whole installation",
          .operands = {{"IN",
                        "a cubin, fatbin, object, archive, shared library or executable; with "
                        "--in-place also several, and folders",
                        Arity::one_or_more}},
          .options = {{"output", "OUT", "the file to write, which may be IN; - is standard output"},
                      {"in-place", "",
                       "replace each file, and keep its original for `ffmafix restore`"},
                      {"report", "FILE", "write what was done to each kernel, as JSON"}},
          .settings = policy_options(),
          .run = rewrite};
}

}  // namespace ffmafix::cli
