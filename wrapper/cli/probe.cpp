#include <cstdio>

#include "wrapper/cli/subcommands.hpp"
#include "wrapper/probe/automatic.hpp"
#include "wrapper/probe/findings.hpp"

namespace ffmafix::cli {
namespace {

Result<Exit> print_findings(const Invocation& invocation) {
  FFMAFIX_TRY(const std::vector<probe::Measurement> cards, probe::measure_afresh());
  const std::string text = invocation.has("json") ? probe::to_json(cards) : probe::to_text(cards);
  std::fputs(text.c_str(), stdout);
  return Exit::success;
}

}  // namespace

Subcommand probe_subcommand() {
  return {.name = "probe",
          .help = "Measure the installed cards and recommend settings",
          .options = {{"json", "", "print JSON"}},
          .run = print_findings};
}

}  // namespace ffmafix::cli
