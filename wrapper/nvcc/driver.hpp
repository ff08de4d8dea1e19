#pragma once

#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::nvcc {

/// All of ffmafix-nvcc: reads the arguments, asks nvcc for its plan, amends it and runs it. Returns
/// the exit code, or an error that is not yet printed. After an interrupt it does not return.
Result<int> drive(const std::vector<std::string>& command_line);

}  // namespace ffmafix::nvcc
