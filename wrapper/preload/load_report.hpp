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

/// Writes a report without any load.
Status start_report(const std::filesystem::path& path);

/// Adds to the report of docs/run.md, or starts it. It is valid JSON after every call, whichever
/// threads and processes make them and however they end.
Status add_to_report(const std::filesystem::path& path, const LoadRecord& record);

}  // namespace ffmafix::preload
