#include "rewriter/files/verify.hpp"

#include <fmt/core.h>

#include "rewriter/policy/cards.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

std::string claim_for(const check::Summary& summary, std::optional<Mode> mode,
                      const std::string& original, const std::string& rewritten) {
  if (mode)
    return fmt::format("{} keeps what mode {} promises for {}", rewritten, name_of(*mode),
                       original);
  if (summary.bounded != 0) {
    return fmt::format(
        "{} differs from {} only in its split FFMAs and in library functions and matrix products "
        "that stay within a "
        "bound; --mode says whether it may",
        rewritten, original);
  }
  if (summary.split == 0) return fmt::format("{} does what {} does", rewritten, original);
  return fmt::format(
      "{} differs from {} only in its split FFMAs; --mode says whether they may be split",
      rewritten, original);
}

std::string counts_of(check::Summary summary) {
  std::string text =
      fmt::format("{} FFMA split, {} exact, {} kept", summary.split, summary.exact, summary.kept);
  if (summary.deleted != 0) text += fmt::format(", {} deleted with a region", summary.deleted);
  text += fmt::format("; {} DP4A replaced", summary.others[isa::Opcode::idp]);
  summary.others.erase(isa::Opcode::idp);
  for (const auto& [opcode, count] : summary.others)
    text += fmt::format(", {} {}", count, isa::mnemonic_of(opcode));
  if (summary.bounded != 0)
    text += fmt::format("; {} within a bound", counted(summary.bounded, "result"));
  return text;
}

Result<Exit> verify(const Invocation& invocation) {
  const std::string &original = invocation.operands[0], &rewritten = invocation.operands[1];
  std::optional<Mode> mode;
  if (invocation.has("mode")) {
    FFMAFIX_TRY(mode, parse_mode(value_of(invocation.settings, "mode")));
  }
  FFMAFIX_TRY(const Verification verification, verify_files(original, rewritten, mode));
  for (const Error& finding : verification.findings) print_error(finding);
  if (!verification.findings.empty()) return Exit::finding;
  const check::Summary& summary = verification.summary;
  fmt::print("{}\n  {} changed in {}: {}\n",
             claim_for(summary, mode, printable(original), printable(rewritten)),
             counted(summary.functions, "function"), counted(verification.cubins, "cubin"),
             counts_of(summary));
  if (verification.compiled != 0) {
    fmt::print("  not checked: {} compiled from PTX, whose stock code is in neither file\n",
               counted(verification.compiled, "cubin"));
  }
  return Exit::success;
}

}  // namespace

Subcommand verify_subcommand() {
  return {.name = "verify",
          .help = "Check a rewrite against its original, independently of the translator",
          .operands = {{"ORIGINAL", "any file that `rewrite` reads"}, {"REWRITTEN", "its rewrite"}},
          .options = {{"mode", "MODE",
                       "also require what this mode promises: safe, exact, split or throttled"}},
          .run = verify};
}

}  // namespace ffmafix::cli
