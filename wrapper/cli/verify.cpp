#include "rewriter/files/verify.hpp"

#include <fmt/core.h>

#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

Result<Exit> verify(const Invocation& invocation) {
  const std::string &original = invocation.operands[0], &rewritten = invocation.operands[1];
  FFMAFIX_TRY(const Verification verification, verify_files(original, rewritten));
  for (const Error& finding : verification.findings) print_error(finding);
  if (!verification.findings.empty()) return Exit::finding;
  const check::Summary& summary = verification.summary;
  fmt::print(
      "{} does what {} does\n  {} changed in {}: {} FFMA split, {} exact, {} kept; {} DP4A "
      "replaced\n",
      printable(rewritten), printable(original), counted(summary.functions, "function"),
      counted(verification.cubins, "cubin"), summary.split, summary.exact, summary.kept,
      summary.dot_products);
  return Exit::success;
}

}  // namespace

Subcommand verify_subcommand() {
  return {.name = "verify",
          .help = "Check a rewrite against its original, independently of the translator",
          .operands = {{"ORIGINAL", "any file that `rewrite` reads"}, {"REWRITTEN", "its rewrite"}},
          .run = verify};
}

}  // namespace ffmafix::cli
