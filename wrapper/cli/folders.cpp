#include "wrapper/cli/folders.hpp"

#include <elf.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/format.hpp"
#include "wrapper/cli/originals.hpp"
#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

class Walker {
 public:
  explicit Walker(const std::vector<std::string>& paths) {
    std::error_code error;
    for (const std::string& path : paths) {
      if (fs::is_directory(path, error)) {
        add_folder(path);
      } else {
        add_file(path, true);
      }
    }
    std::erase_if(walk_.outward_links,
                  [&](const fs::path& link) { return seen_.contains(fs::canonical(link, error)); });
  }

  Walk take() { return std::move(walk_); }

 private:
  /// A path that leads nowhere, or to a pipe, has no other name.
  bool is_new(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error || seen_.insert(real).second;
  }

  void add_file(const fs::path& path, bool is_named) {
    if (is_new(path)) walk_.files.push_back({path, is_named});
  }

  void add_folder(const fs::path& folder) {
    if (!is_new(folder)) return;
    std::error_code error;
    std::vector<fs::path> paths;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      paths.push_back(entry->path());
    }
    if (error) {
      walk_.errors.push_back({.cause = "cannot read it: " + error.message(), .file = folder});
    }
    std::ranges::sort(paths);
    for (const fs::path& path : paths) {
      const fs::file_status status = fs::symlink_status(path, error);
      if (fs::is_directory(status)) add_folder(path);
      if (fs::is_regular_file(status)) add_file(path, false);
      if (fs::is_symlink(status) && fs::exists(path, error)) walk_.outward_links.push_back(path);
    }
  }

  Walk walk_;
  std::set<fs::path> seen_;
};

}  // namespace

Walk walk(const std::vector<std::string>& paths) { return Walker(paths).take(); }

bool may_hold_device_code(const fs::path& path) {
  std::error_code error;
  if (owner_of_kept_file(path) || !fs::is_regular_file(path, error)) return false;
  std::ifstream file(path, std::ios::binary);
  // Whoever opens it next says why it cannot be read.
  if (!file) return true;
  constexpr std::size_t kLongestPtxComment = 16 << 10;
  std::string start(kLongestPtxComment, '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  const container::Format format = container::format_of(as_bytes(start));
  if (format == container::Format::host_elf) {
    return start.size() > EI_DATA && start[EI_CLASS] == ELFCLASS64 && start[EI_DATA] == ELFDATA2LSB;
  }
  return format != container::Format::foreign && !start.starts_with(container::kThinArchiveMagic);
}

fs::path without_final_link(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::is_symlink(path, error) ? fs::canonical(path, error) : path;
  return target.empty() ? path : target;
}

void note_skipped_folders(const Walk& walk) {
  for (const fs::path& link : walk.outward_links) {
    std::error_code error;
    if (!fs::is_directory(link, error)) continue;
    print_note({.cause = "this link to another folder is not followed",
                .remedy = "name it too",
                .file = link});
  }
}

}  // namespace ffmafix::cli
