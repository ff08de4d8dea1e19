#include "wrapper/process/pip_toolkit.hpp"

#include <unistd.h>

#include <algorithm>

#include "wrapper/process/process.hpp"

namespace ffmafix::process {
namespace {

/// In falling order, so that the choice does not depend on the file system.
std::vector<std::filesystem::path> entries_starting(const std::filesystem::path& folder,
                                                    std::string_view start) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error); !error && it != end(it);
       it.increment(error)) {
    if (it->path().filename().native().starts_with(start)) entries.push_back(it->path());
  }
  std::ranges::sort(entries, std::greater{});
  return entries;
}

std::vector<std::filesystem::path> site_folders(const std::filesystem::path& prefix) {
  std::vector<std::filesystem::path> sites = {prefix};  // after `pip install --target`
  for (const char* lib : {"lib", "lib64"}) {
    for (const std::filesystem::path& python : entries_starting(prefix / lib, "python3")) {
      sites.insert(sites.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  return sites;
}

}  // namespace

std::vector<std::filesystem::path> find_pip_cuda_programs(const std::string& name) {
  const Result<std::filesystem::path> self = own_executable();
  if (!self) return {};
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& site : site_folders(self->parent_path().parent_path())) {
    for (const std::filesystem::path& toolkit : entries_starting(site / "nvidia", "cu")) {
      const std::filesystem::path program = toolkit / "bin" / name;
      if (::access(program.c_str(), X_OK) == 0) found.push_back(program);
    }
  }
  return found;
}

}  // namespace ffmafix::process
