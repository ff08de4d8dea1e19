#pragma once

#include "wrapper/preload/substitute.hpp"

namespace ffmafix::preload {

/// One call that brought code to the driver.
struct LoadRecord {
  std::string_view call;
  std::string origin;
  /// "rewritten", "unchanged", "passed", "refused" or "unrewritten"
  std::string_view outcome;
  std::vector<LoadedCubin> cubins;
  std::optional<Error> error;
};

/// Writes a report without any load, unless that would destroy a file that is no report.
Status start_report(const std::filesystem::path& path);

bool is_load_report(const std::filesystem::path& path);

/// Adds to the report of docs/run.md, or starts it. It is valid JSON after every call, whichever
/// threads and processes make them and however they end. Another kind of file is left alone.
Status add_to_report(const std::filesystem::path& path, const LoadRecord& record);

}  // namespace ffmafix::preload
