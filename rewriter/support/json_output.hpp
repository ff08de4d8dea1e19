#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix {

inline constexpr std::string_view kStandardOutput = "/dev/stdout";

/// The path for an output that a user named: `-` is standard output.
std::string output_path(const std::string& name);

/// Says whether a report, or other JSON of ours, may be written to `path`. A name is easily given
/// by mistake, as in `run --report train.py`. So `path` must be new, blank, a stream (see
/// `is_stream`) or JSON that ffmafix wrote, and none of the command's `other_files`. "" passes.
Status check_json_output(const std::string& path, const std::vector<std::string>& other_files = {});

}  // namespace ffmafix
