#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrapper/process/process.hpp"

namespace ffmafix::test {

/// Runs a command to its end and captures its output. The test fails if it cannot be started.
process::Finished run(const process::Command& command);

/// The standard output of a command that exits with 0; else an error with what it printed.
Result<std::string> output_of(const process::Command& command);

/// The first program with this name on PATH.
Result<std::filesystem::path> find_program(std::string_view name);

}  // namespace ffmafix::test
