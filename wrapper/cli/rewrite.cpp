#include "rewriter/files/rewrite.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <fmt/core.h>

#include "rewriter/files/exact_selection.hpp"
#include "rewriter/report/rewrite_json.hpp"
#include "rewriter/support/file_metadata.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/cli/audit_text.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

/// A percentage on the terminal, erased at the end of the scope.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) print_message("\r\033[K");
  }

  void show(std::uint64_t done, std::uint64_t total) {
    if (!is_terminal_ || done >= total || shown_ == 100 * done / total) return;
    shown_ = 100 * done / total;
    print_message(fmt::format("\rffmafix: rewriting, {}%", *shown_));
  }

 private:
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::optional<std::uint64_t> shown_;
};

Result<Rewrite> rewrite_with_progress(ByteView file, std::string_view name, const Policy& policy) {
  ProgressLine line;
  return rewrite_file(file, name, policy,
                      [&](std::uint64_t done, std::uint64_t total) { line.show(done, total); });
}

/// Nothing for a pipe. A copy with another owner or group must not run as them.
std::optional<fs::perms> permissions_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const bool ours = status.st_uid == ::geteuid() && status.st_gid == ::getegid();
  return fs::perms(status.st_mode) & (ours ? fs::perms::mask : fs::perms::all);
}

std::string summary_of(const Rewrite& rewrite) {
  std::uint64_t rewritten = 0, passed = 0;
  RuleCounts found, left;
  OtherTensorCounts other_tensor;
  for (const ReportedCubin& cubin : rewrite.report.cubins) {
    rewritten += cubin.report.outcome == Outcome::rewritten;
    passed += cubin.report.outcome == Outcome::passed;
    for (const KernelReport& kernel : cubin.report.kernels) {
      found += kernel.found;
      left += kernel.left;
      add_counts(other_tensor, kernel.other_tensor);
    }
  }
  std::vector<std::string> replaced;
  bool asks_for_tensor = false;
  for (const RuleRow& row : all_rules()) {
    // A tensor rule adds FFMA or DP4A where their own rules are off.
    const std::uint64_t count = found[row.rule] - std::min(found[row.rule], left[row.rule]);
    asks_for_tensor =
        asks_for_tensor || (row.is_tensor && rewrite.report.policy.rules.has(row.rule));
    if (count != 0 || kDefaultRules.has(row.rule))
      replaced.push_back(fmt::format("{} {}", count, row.instruction));
  }
  std::string text = "replaced " + list_in_words(replaced, "and");
  text += fmt::format(" in {} of {}", rewritten, counted(rewrite.report.cubins.size(), "cubin"));
  if (left[Rule::ffma] != 0) text += fmt::format("; kept {} FFMA", left[Rule::ffma]);
  if (asks_for_tensor) text += clause_on(other_tensor);
  if (passed != 0) text += fmt::format("; let {} for other cards through", passed);
  if (rewrite.dropped_ptx != 0) text += "; dropped " + counted(rewrite.dropped_ptx, "PTX image");
  if (rewrite.dropped_tile_ir != 0) {
    text += "; dropped " + counted(rewrite.dropped_tile_ir, "Tile IR image");
  }
  return text;
}

/// Only root may keep another user's ownership, or capabilities.
void warn_of_lost_metadata(const fs::path& file, const FileMetadata& before) {
  const std::vector<std::string> lost = lost_metadata(before, read_metadata(file).value_or(before));
  if (lost.empty()) return;
  print_warning({.cause = "this user cannot keep its " + join(lost, ", "),
                 .remedy = "set them again as root",
                 .file = file});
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

/// Says where the settings have not had their full effect.
Exit tell_shortfalls(const Report& report, const ExactSelection& exact, const std::string& file) {
  for (const std::string& pattern : exact.unmatched_patterns) {
    print_warning({fmt::format("the pattern '{}' of --exact matches no kernel", pattern),
                   "use a name that `ffmafix audit` lists for this file", file});
  }
  Shortfalls all;
  std::optional<Error> untested;
  for (const ReportedCubin& cubin : report.cubins) {
    all.add(cubin.report.shortfalls);
    if (!untested) untested = cubin.report.untested_toolkit;
  }
  if (untested) print_warning(in_file(*untested, file).value());
  for (const std::string& caller : exact.linked_pointer_callers) all.pointer_callers.erase(caller);
  for (const Error& message : all.messages()) print_warning(in_file(message, file).value());
  return all.has_loss() ? Exit::finding : Exit::success;
}

Result<Exit> rewrite(const Invocation& invocation) {
  const std::string& input = invocation.operands.front();
  const std::string output = output_path(value_of(invocation.settings, "output"));
  if (output.empty()) return fail("no output file was given", "add -o OUT");
  if (output == kStandardOutput && ::isatty(STDOUT_FILENO) != 0) {
    return fail("standard output is a terminal", "redirect it, or give -o a file");
  }
  const std::string report = output_path(value_of(invocation.settings, "report"));
  FFMAFIX_CHECK(check_json_replacement(report, {input, output}));
  FFMAFIX_TRY(const MappedFile file, MappedFile::open(input));
  Policy policy = invocation.policy;
  const ExactSelection exact = select_exact_functions(file.bytes(), policy);
  policy.exact_functions = exact.functions;
  FFMAFIX_TRY(const Rewrite result, rewrite_with_progress(file.bytes(), input, policy));
  FFMAFIX_CHECK(write_results(result, input, output, report));
  print_message(fmt::format("{}: {}\n", printable(output), summary_of(result)));
  const Exit exit = tell_shortfalls(result.report, exact, input);
  if (result.left.empty()) return exit;
  print_message(fmt::format(
      "ffmafix: {} is not clean: this code cannot be rewritten on disk\n{}"
      "  to fix: start the program with `ffmafix run`, which rewrites code as it loads\n",
      printable(output), describe_images(result.left, Detail::architectures)));
  return Exit::finding;
}

}  // namespace

Subcommand rewrite_subcommand() {
  return {.name = "rewrite",
          .help = "Write a copy of a file without FFMA",
          .operands = {{"IN", "a cubin, fatbin, object, archive, shared library or executable"}},
          .options = {{"output", "OUT", "the file to write, which may be IN; - is standard output"},
                      {"report", "FILE", "write what was done to each kernel, as JSON"}},
          .settings = policy_options(),
          .run = rewrite};
}

}  // namespace ffmafix::cli
