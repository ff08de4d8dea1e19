#include "wrapper/cli/subcommand.hpp"

#include <cstdio>

#include <fmt/core.h>

namespace ffmafix::cli {

void print_error(const Error& error) {
  std::fflush(stdout);
  std::fputs(fmt::format("ffmafix: {}\n", describe(error)).c_str(), stderr);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ffmafix::cli
