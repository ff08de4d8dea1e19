#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::cli {

struct FoundFile {
  std::filesystem::path path;
  bool is_named = false;  ///< by the user, and not only found in a folder
};

/// What some paths stand for. Each file appears once, however many symbolic links lead to it.
struct Walk {
  std::vector<FoundFile> files;
  /// Symbolic links in the folders that lead out of all the paths. They are not followed.
  std::vector<std::filesystem::path> outward_links;
  std::vector<Error> errors;
};

/// The named files, and all regular files below the named folders in the order of their names.
Walk walk(const std::vector<std::string>& paths);

/// Whether a file in a folder is of a kind that ffmafix reads, and is no kept original.
bool may_hold_device_code(const std::filesystem::path& path);

/// The file that `path` names, if that is a symbolic link; else `path`.
std::filesystem::path without_final_link(const std::filesystem::path& path);

/// Says of each link to a folder that it was not followed.
void note_skipped_folders(const Walk& walk);

}  // namespace ffmafix::cli
