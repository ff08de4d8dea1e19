#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "wrapper/cli/folders.hpp"
#include "wrapper/cli/originals.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

/// The named files, and those in the folders for which anything is kept.
std::set<fs::path> files_to_restore(const Walk& walk) {
  std::set<fs::path> paths;
  for (const FoundFile& file : walk.files) {
    if (const std::optional<fs::path> owner = owner_of_kept_file(file.path)) {
      paths.insert(*owner);
    } else if (file.is_named) {
      paths.insert(without_final_link(file.path));
    }
  }
  return paths;
}

Result<InstalledFile::State> restore_file(const fs::path& path) {
  InstalledFile file(path);
  FFMAFIX_TRY(const InstalledFile::State state, file.inspect());
  FFMAFIX_CHECK(file.restore());
  std::error_code error;
  if (state == InstalledFile::State::rewritten) {
    print_message(fmt::format("{}: restored\n", printable(path.string())));
  } else if (state == InstalledFile::State::replaced) {
    print_warning({"not restored, since it was replaced or removed after its rewrite",
                   fmt::format("delete {}, or move it back yourself", file.original().string()),
                   path});
  } else if (!fs::exists(path, error) && !fs::exists(file.superseded(), error)) {
    return in_file({"there is no such file"}, path.string());
  }
  return state;
}

Result<Exit> restore(const Invocation& invocation) {
  const Walk found = walk(invocation.operands);
  for (const Error& error : found.errors) print_error(error);
  note_skipped_folders(found);
  Exit exit = found.errors.empty() ? Exit::success : Exit::error;
  bool found_any = false;
  for (const fs::path& path : files_to_restore(found)) {
    const Result<InstalledFile::State> state = restore_file(path);
    if (!state) {
      print_error(state.error());
      exit = Exit::error;
    }
    if (state == InstalledFile::State::replaced) exit = std::max(exit, Exit::finding);
    found_any = found_any || state != InstalledFile::State::stock;
  }
  if (!found_any) print_message("ffmafix: nothing here was rewritten in place\n");
  return exit;
}

}  // namespace

Subcommand restore_subcommand() {
  return {.name = "restore",
          .help = "Bring back the originals that `rewrite --in-place` kept",
          .operands = {{"PATH", "a file or a folder", Arity::one_or_more}},
          .run = restore};
}

}  // namespace ffmafix::cli
