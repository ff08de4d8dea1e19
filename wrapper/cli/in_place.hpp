#pragma once

#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {

/// `ffmafix rewrite --in-place`. A file that fails does not stop the others.
Result<Exit> rewrite_in_place(const Invocation& invocation);

}  // namespace ffmafix::cli
