#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix {

inline constexpr std::string_view kStandardOutput = "/dev/stdout";

/// The path for an output that a user named: `-` is standard output.
std::string output_path(const std::string& name);

/// Names the report of loads within `ffmafix run`.
inline constexpr const char* kRunReportVariable = "FFMAFIX_RUN_REPORT";

/// Whether the run that this process belongs to lists its loads in `path`.
bool is_run_report(const std::string& path);

/// Says whether a report, or other JSON of ours, may be written to `path`. A name is easily given
/// by mistake, as in `run --report train.py`. So `path` must be new, blank, a stream (see
/// `is_stream`) or JSON that ffmafix wrote, and none of the command's `other_files`. "" passes.
Status check_json_output(const std::string& path, const std::vector<std::string>& other_files = {});

/// As `check_json_output`, for JSON that replaces the file: it may not be the run's report either.
Status check_json_replacement(const std::string& path,
                              const std::vector<std::string>& other_files = {});

}  // namespace ffmafix
