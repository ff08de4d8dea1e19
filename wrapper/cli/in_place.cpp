#include "wrapper/cli/in_place.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/container/format.hpp"
#include "rewriter/report/rewrite_json.hpp"
#include "wrapper/cli/folders.hpp"
#include "wrapper/cli/originals.hpp"
#include "wrapper/cli/ptx_compiler.hpp"
#include "wrapper/cli/rewrite_text.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

bool is_jit_source_file(const fs::path& path) {
  const Result<MappedFile> file = MappedFile::open(path);
  const auto format = file ? container::format_of(file->bytes()) : container::Format::foreign;
  return format == container::Format::ptx || format == container::Format::tile_ir;
}

class InPlaceRewriter {
 public:
  InPlaceRewriter(const Policy& policy, bool wants_report)
      : policy_(policy), wants_report_(wants_report), report_{policy} {}

  Result<Exit> rewrite(const FoundFile& found) {
    if (!found.is_named && !may_hold_device_code(found.path)) return Exit::success;
    if (!found.is_named && is_jit_source_file(found.path)) return tell_findings(found.path);
    const fs::path path = without_final_link(found.path);
    if (owner_of_kept_file(path) || is_stream(path)) {
      return in_file({"this is a kept original or a stream, and cannot be rewritten in place"},
                     path.string());
    }
    InstalledFile file(path);
    FFMAFIX_TRY(const InstalledFile::State state, file.inspect());
    FFMAFIX_TRY(const auto job, RewriteJob::run(file.source(), path, policy_, compiler_,
                                                fs::absolute(path).parent_path()));
    const Rewrite& result = job->result;
    const std::optional<FileMetadata> before = read_metadata(path);
    FFMAFIX_CHECK(result.edits.empty() ? file.restore() : file.install(result.contents.parts()));
    if (before) warn_of_lost_metadata(path, *before);
    if (state == InstalledFile::State::replaced && !result.edits.empty()) {
      print_note({.cause = fmt::format("it was replaced after its last rewrite, whose original is "
                                       "now {} and can be deleted",
                                       file.superseded().filename().string()),
                  .file = path});
    }
    if (state == InstalledFile::State::rewritten && result.edits.empty()) {
      print_note({.cause = "these settings change nothing, so its original is back", .file = path});
    }
    const bool has_news = found.is_named || !result.edits.empty() || !result.left.empty() ||
                          !result.report.cubins.empty() || !result.without_code.empty();
    const Exit exit = has_news ? tell_outcome(*job, path, path) : Exit::success;
    add_up(*job);
    return exit;
  }

  /// A link out of the folders leads to a file that other installations may share.
  Result<Exit> check_link(const fs::path& link) const {
    if (!may_hold_device_code(link)) return Exit::success;
    FFMAFIX_TRY(const FileAudit audit, audit_file(link, policy_));
    if (audit.is_clean()) return Exit::success;
    print_warning({fmt::format("this link leads out of the folder, to {}, which is not clean",
                               without_final_link(link).string()),
                   "name the link too, to rewrite that file for all its users", link});
    return Exit::finding;
  }

  void sum_up() const {
    warn_of_unmatched(unmatched_.value_or(std::vector<std::string>{}), "");
    if (!passed_.empty()) print_note({note_on_passed(passed_)});
    print_message(rewritten_ == 0
                      ? "ffmafix: no file was rewritten\n"
                      : fmt::format("ffmafix: rewrote {}; `ffmafix restore` undoes that\n",
                                    counted(rewritten_, "file")));
  }

  const Report& report() const { return report_; }

 private:
  Result<Exit> tell_findings(const fs::path& path) const {
    FFMAFIX_TRY(const FileAudit audit, audit_file(path, policy_));
    if (audit.is_clean()) return Exit::success;
    tell_left(audit.images, path);
    return Exit::finding;
  }

  void add_up(RewriteJob& job) {
    rewritten_ += job.result.edits.empty() ? 0 : 1;
    passed_.merge(job.result.passed);
    const std::vector<std::string>& patterns = job.exact.unmatched_patterns;
    if (!unmatched_) unmatched_ = patterns;
    std::erase_if(*unmatched_, [&](const auto& p) { return std::ranges::count(patterns, p) == 0; });
    if (!wants_report_) return;
    std::ranges::move(job.result.report.cubins, std::back_inserter(report_.cubins));
    std::ranges::move(job.result.report.kept_ptx, std::back_inserter(report_.kept_ptx));
  }

  const Policy& policy_;
  const bool wants_report_;
  InstalledCompiler compiler_;
  Report report_;
  std::size_t rewritten_ = 0;
  std::set<unsigned> passed_;
  std::optional<std::vector<std::string>> unmatched_;  ///< in every file so far
};

}  // namespace

Result<Exit> rewrite_in_place(const Invocation& invocation) {
  if (invocation.has("output")) return fail("--in-place takes no -o", "leave out one of the two");
  const std::string report = output_path(value_of(invocation.settings, "report"));
  FFMAFIX_CHECK(check_json_replacement(report));
  const Walk found = walk(invocation.operands);
  Exit exit = Exit::success;
  const auto take = [&](const Result<Exit>& outcome) {
    if (!outcome) print_error(outcome.error());
    exit = std::max(exit, outcome.value_or(Exit::error));
  };
  for (const Error& error : found.errors) take(Failure(error));
  InPlaceRewriter rewriter(invocation.policy, !report.empty());
  for (const FoundFile& file : found.files) take(rewriter.rewrite(file));
  for (const fs::path& link : found.outward_links) take(rewriter.check_link(link));
  note_skipped_folders(found);
  rewriter.sum_up();
  if (report.empty()) return exit;
  const std::string json = to_json(rewriter.report());
  const ByteView bytes = as_bytes(json);
  const OutputFile file{report, {&bytes, 1}};
  FFMAFIX_CHECK(write_outputs({&file, 1}));
  return exit;
}

}  // namespace ffmafix::cli
