#pragma once

#include <variant>

#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {

struct Request {
  const Subcommand* subcommand = nullptr;
  Invocation invocation;  ///< without variables and policy so far
};

/// A subcommand to run, or the text to print for `--help` or `--version`.
using Parsed = std::variant<Request, std::string>;

/// `words` are those after the program's name.
Result<Parsed> parse_command_line(const std::vector<Subcommand>& subcommands,
                                  const std::vector<std::string>& words);

}  // namespace ffmafix::cli
