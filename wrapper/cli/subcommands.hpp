#pragma once

#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {

// Each is defined in the file of its name, and listed in main.cpp.
Subcommand audit_subcommand();
Subcommand probe_subcommand();
Subcommand rewrite_subcommand();
Subcommand restore_subcommand();
Subcommand verify_subcommand();
Subcommand disasm_subcommand();
Subcommand emulate_subcommand();
Subcommand run_subcommand();
Subcommand cache_subcommand();

}  // namespace ffmafix::cli
