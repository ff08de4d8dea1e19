#include "tests/support/command.hpp"

#include <fmt/core.h>

#include "tests/support/must.hpp"

namespace ffmafix::test {

process::Finished run(const process::Command& command) { return must(process::run(command)); }

Result<std::string> output_of(const process::Command& command) {
  FFMAFIX_TRY(process::Finished finished, process::run(command));
  if (finished.code == 0) return std::move(finished.out);
  std::string line;
  for (const std::string& word : command.words) line += process::quote(word) + ' ';
  return fail(fmt::format("{}exited with {}: {}", line, finished.code,
                          finished.err.empty() ? finished.out : finished.err));
}

Result<std::filesystem::path> find_program(std::string_view name) {
  const auto found = process::find_programs(name, process::variable("PATH"));
  if (found.empty()) return fail(fmt::format("{} is not on PATH", name), "install it");
  return found.front();
}

}  // namespace ffmafix::test
