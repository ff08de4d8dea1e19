#include <algorithm>

#include <fmt/core.h>

#include "rewriter/report/audit_json.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/cli/audit_text.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

std::string_view verdict_on(const FileAudit& file, Rules rules) {
  if (file.images.empty()) return "it holds no device code";
  if (file.is_clean(rules)) return "clean";
  const bool out_of_reach = std::ranges::any_of(file.images, [&](const ImageAudit& image) {
    return image.is_finding(rules) && (image.hidden || image.kind != ImageKind::cubin);
  });
  return out_of_reach
             ? "not clean; `ffmafix run` also covers PTX, Tile IR and hidden code, as they load"
             : "not clean";
}

Result<Exit> audit(const Invocation& invocation) {
  const Rules rules = invocation.policy.rules;
  const bool json = invocation.has("json");
  std::vector<FileAudit> files;
  Exit exit = Exit::success;
  for (const std::string& path : invocation.operands) {
    Result<FileAudit> file = audit_file(path, invocation.policy);
    if (!file) {
      print_error(file.error());
      exit = Exit::error;
      continue;
    }
    if (!file->is_clean(rules)) exit = std::max(exit, Exit::finding);
    if (json) {
      files.push_back(std::move(*file));
    } else {
      fmt::print("{}:\n{}  {}\n", printable(path), describe_images(file->images, Detail::kernels),
                 verdict_on(*file, rules));
    }
  }
  // A list that lacks a file could be taken for the whole answer.
  if (json && exit != Exit::error) fmt::print("{}", to_json(files, rules));
  return exit;
}

/// Those policy options that decide what counts as a finding.
std::vector<Option> finding_options() {
  std::vector<Option> options = policy_options();
  std::erase_if(options, [](const Option& o) { return o.name == "mode" || o.name == "exact"; });
  return options;
}

}  // namespace

Subcommand audit_subcommand() {
  std::vector<std::string> instructions;
  for (const RuleRow& row : all_rules()) instructions.emplace_back(row.instruction);
  return {.name = "audit",
          .help = fmt::format("Count {} by file, architecture and kernel",
                              list_in_words(instructions, "and")),
          .operands = {{"FILE", "a cubin, PTX file, fatbin, object, archive, library or executable",
                        Arity::one_or_more}},
          .options = {{"json", "", "print JSON"}},
          .settings = finding_options(),
          .run = audit};
}

}  // namespace ffmafix::cli
