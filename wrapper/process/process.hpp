#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::process {

/// Changes to our own environment. A variable without a value is removed.
using Environment = std::map<std::string, std::optional<std::string>>;

struct Command {
  /// The program and its arguments. A program without a slash is looked up on the child's PATH.
  std::vector<std::string> words;
  Environment environment;
  std::filesystem::path directory;  ///< ours if empty
  std::filesystem::path input;      ///< the file to read as stdin; ours if empty
};

/// Where a child's stdout and stderr go.
enum class Output { inherit, capture };

struct Finished {
  int code = 0;  ///< as a shell reports it: 128 plus the number of a fatal signal
  std::string out;
  std::string err;
};

/// Runs a command to its end. Fails only if it cannot be started. Threads may call it at once.
Result<Finished> run(const Command& command, Output output = Output::capture);

/// Becomes the program, with our streams, environment and process id. Returns only on failure.
Error replace_with(const std::vector<std::string>& words);

/// The command that gives `text` to /bin/sh.
Command shell(std::string text);

/// `word` as a shell reads it back unchanged; quoted only if it needs to be.
std::string quote(std::string_view word);

/// The value of one of our environment variables, or "".
std::string variable(const std::string& name);

/// Every executable file called `name` in the folders of `search_path`, in order.
std::vector<std::filesystem::path> find_programs(std::string_view name,
                                                 std::string_view search_path);

/// The file of the running program, with links resolved.
Result<std::filesystem::path> own_executable();

}  // namespace ffmafix::process
