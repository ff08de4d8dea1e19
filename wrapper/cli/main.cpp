#include <malloc.h>

#include <cstdio>
#include <system_error>

#include "wrapper/cli/command_line.hpp"
#include "wrapper/cli/subcommands.hpp"
#include "wrapper/probe/automatic.hpp"
#include "wrapper/process/start_up.hpp"

namespace ffmafix::cli {
namespace {

Result<Exit> dispatch(const std::vector<std::string>& words) {
  const std::vector<Subcommand> subcommands = {
      audit_subcommand(),  rewrite_subcommand(), restore_subcommand(),
      verify_subcommand(), disasm_subcommand(),  emulate_subcommand(),
      run_subcommand(),    cache_subcommand(),   probe_subcommand(),
  };
  FFMAFIX_TRY(Parsed parsed, parse_command_line(subcommands, words));
  if (const auto* text = std::get_if<std::string>(&parsed)) {
    std::fputs(text->c_str(), stdout);
    return Exit::success;
  }
  auto& [subcommand, invocation] = std::get<Request>(parsed);
  invocation.settings = with_environment(std::move(invocation.settings), subcommand->settings);
  FFMAFIX_TRY(invocation.settings, probe::with_measured_cards(invocation.settings));
  FFMAFIX_TRY(invocation.policy, resolve_policy(invocation.settings));
  if (const auto note = note_on_dropped_rules(invocation.policy)) print_warning(*note);
  return subcommand->run(invocation);
}

/// Left to itself, glibc lets each thread keep as much as the largest cubin that it has met.
void return_large_blocks_when_freed() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

Result<Exit> run_to_the_end(const std::vector<std::string>& words) {
  try {
    FFMAFIX_TRY(const Exit exit, dispatch(words));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return fail("cannot write to standard output");
    }
    return exit;
  } catch (const std::bad_alloc&) {
    return fail("there is not enough memory");
  } catch (const std::exception& exception) {
    return fail(exception.what());
  }
}

}  // namespace
}  // namespace ffmafix::cli

int main(int argc, char** argv) {
  using namespace ffmafix::cli;
  ffmafix::process::make_writes_safe();
  return_large_blocks_when_freed();
  const ffmafix::Result<Exit> exit = run_to_the_end({argv + 1, argv + argc});
  if (!exit) print_error(exit.error());
  return static_cast<int>(exit.value_or(Exit::error));
}
