#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "rewriter/policy/cards.hpp"
#include "rewriter/report/audit_json.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/cli/audit_summary.hpp"
#include "wrapper/cli/audit_text.hpp"
#include "wrapper/cli/folders.hpp"
#include "wrapper/cli/libraries.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

/// What the folders hold or link to, and the libraries of the named programs.
std::vector<FoundFile> files_to_audit(const Walk& walk, bool follows_libraries) {
  std::vector<FoundFile> files;
  std::set<fs::path> seen;
  const auto add = [&](const FoundFile& file) {
    std::error_code error;
    if ((file.is_named || may_hold_device_code(file.path)) &&
        (seen.insert(fs::canonical(file.path, error)).second || error)) {
      files.push_back(file);
    }
  };
  for (const FoundFile& file : walk.files) add(file);
  for (const fs::path& link : walk.outward_links) add({link});
  for (const FoundFile& file : walk.files) {
    if (!file.is_named || !follows_libraries) continue;
    const Libraries libraries = libraries_of(file.path);
    for (const fs::path& library : libraries.found) add({library});
    if (libraries.missing.empty()) continue;
    print_warning(
        {"these libraries are not found, and so not audited: " + join(libraries.missing, ", "),
         "set LD_LIBRARY_PATH as you do for the program", file.path});
  }
  return files;
}

void print_audit(const std::vector<FileAudit>& files, const Invocation& invocation) {
  fmt::print("{}{}", verdicts_on(files, invocation.policy, value_of(invocation.settings, "card")),
             heaviest_kernels(files, invocation.has("all")));
  // Among several files, a line for each has to do.
  const auto has_code = [](const FileAudit& file) { return !file.images.empty(); };
  const bool in_detail = invocation.has("all") || std::ranges::count_if(files, has_code) == 1;
  std::set<unsigned> passed;
  for (const FileAudit& file : files) {
    if (!has_code(file)) continue;
    if (in_detail) {
      fmt::print("{}:\n{}", printable(file.file), describe_images(file.images));
    } else {
      fmt::print("{}: {}\n", printable(file.file), file.is_clean() ? "no finding" : "not clean");
    }
    for (const ImageAudit& image : file.images) {
      const unsigned sm = parse_architecture(image.architecture).value_or(0);
      if (passes_with_note(invocation.policy, sm)) passed.insert(sm);
    }
  }
  if (!passed.empty()) fmt::print("{}\n", note_on_passed(passed));
}

Result<Exit> audit(const Invocation& invocation) {
  const Walk found = walk(invocation.operands);
  for (const Error& error : found.errors) print_error(error);
  note_skipped_folders(found);
  Exit exit = found.errors.empty() ? Exit::success : Exit::error;
  std::vector<FileAudit> files;
  for (const auto& [path, is_named] : files_to_audit(found, !invocation.has("no-libraries"))) {
    Result<FileAudit> file = audit_file(path, invocation.policy);
    if (!file) {
      print_error(file.error());
      exit = Exit::error;
      continue;
    }
    if (!file->is_clean()) exit = std::max(exit, Exit::finding);
    if (is_named || !file->images.empty()) files.push_back(std::move(*file));
  }
  // An answer that lacks a file could be taken for the whole one.
  if (invocation.has("json")) {
    if (exit != Exit::error) fmt::print("{}", to_json(files));
  } else if (exit != Exit::error || !files.empty()) {
    if (exit == Exit::error) fmt::print("of the files that could be read: ");
    print_audit(files, invocation);
  }
  return exit;
}

/// Those policy options that decide what counts as a finding.
std::vector<Option> finding_options() {
  std::vector<Option> options = policy_options();
  std::erase_if(options, [](const Option& o) { return o.name == "exact"; });
  return options;
}

}  // namespace

Subcommand audit_subcommand() {
  std::vector<std::string> instructions;
  for (const RuleRow& row : all_rules()) instructions.emplace_back(row.instruction);
  return {.name = "audit",
          .help = fmt::format("Count {} by file, architecture and kernel",
                              list_in_words(instructions, "and")),
          .operands = {{"PATH",
                        "a folder, program, library, archive, object, fatbin, cubin or PTX file",
                        Arity::one_or_more}},
          .options = {{"json", "", "print JSON"},
                      {"all", "", "list every kernel, and the code of each file"},
                      {"no-libraries", "", "leave out the libraries of a program"}},
          .settings = finding_options(),
          .run = audit};
}

}  // namespace ffmafix::cli
