#pragma once

#include <string>
#include <vector>

#include "rewriter/policy/settings.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/json_output.hpp"

namespace ffmafix::cli {

enum class Exit { success = 0, finding = 1, error = 2 };

enum class Arity {
  one,
  one_or_more,
  command,  ///< one or more, and from the first on no word is taken for an option
};

/// A positional argument.
struct Operand {
  std::string_view name;
  std::string_view help;
  Arity arity = Arity::one;
};

/// What the user asked of a subcommand.
struct Invocation {
  std::vector<std::string> operands;
  /// A switch that was given has the value "1". Variables are included.
  Settings settings;
  /// From the policy options that the subcommand has.
  Policy policy;

  bool has(std::string_view option) const { return settings.contains(option); }
};

/// All that the command line needs to know of a subcommand.
struct Subcommand {
  std::string_view name;
  std::string help;
  std::vector<Operand> operands;
  /// Given on the command line alone. One called "output" is also spelt `-o`.
  std::vector<Option> options;
  /// Given on the command line or by their variables, such as `policy_options`.
  std::vector<Option> settings;
  /// An error is printed, and ends the program with Exit::error.
  Result<Exit> (*run)(const Invocation&) = nullptr;
};

/// Prints to standard error. A message that cannot be printed does not change the exit status.
void print_message(const std::string& text);

/// Prints `ffmafix: ` and the error to standard error.
void print_error(const Error& error);
void print_warning(const Error& error);
void print_note(const Error& note);

/// `write_files`, safe from interrupts.
Status write_outputs(std::span<const OutputFile> files);

/// "1 cubin", "2 cubins"
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace ffmafix::cli
