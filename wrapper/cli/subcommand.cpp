#include "wrapper/cli/subcommand.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "wrapper/process/interrupt.hpp"

namespace ffmafix::cli {

Status write_outputs(std::span<const OutputFile> files) {
  // An interrupt waits, so that it leaves no temporary file; a pipe could keep it waiting for ever.
  std::optional<process::InterruptGuard> guard;
  if (std::ranges::none_of(files, is_stream, &OutputFile::path)) guard.emplace();
  std::fflush(stdout);
  return write_files(files);
}

void print_message(const std::string& text) {
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

void print_error(const Error& error) { print_message("ffmafix: " + describe(error) + '\n'); }

void print_warning(const Error& error) {
  print_message("ffmafix: warning: " + describe(error) + '\n');
}

void print_note(const Error& note) { print_message("ffmafix: note: " + describe(note) + '\n'); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ffmafix::cli
