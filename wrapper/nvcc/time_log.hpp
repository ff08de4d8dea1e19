#pragma once

#include <chrono>
#include <string>

#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

/// A command's row in the CSV table of nvcc's -time, with its newline.
std::string time_row(const Step& step, std::chrono::duration<double, std::milli> time);

/// Appends rows to `file`, after a header if it is new. "-" is stdout.
Status append_time_rows(const std::string& file, const std::string& rows);

}  // namespace ffmafix::nvcc
