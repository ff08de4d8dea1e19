#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "wrapper/process/temporary_directory.hpp"

namespace ffmafix::test {

/// A path in the repository: the one around the test program, else the one that it was built from.
std::filesystem::path repository_path(std::string_view relative);

/// A path in the build folder of the test program, such as "bin/ffmafix".
std::filesystem::path build_path(std::string_view relative);

/// Where compiled kernels and vendor cubins are kept: FFMAFIX_TEST_CACHE, else build/kernel-cache.
std::filesystem::path cache_folder();

std::string read_text(const std::filesystem::path& path);
/// Makes the folders above `path` too.
void write_text(const std::filesystem::path& path, std::string_view text);

/// A new folder, removed with its contents at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();

  const std::filesystem::path& path() const { return directory_.path(); }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path() / name; }
  /// Writes a file into the folder and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  process::TemporaryDirectory directory_;
};

}  // namespace ffmafix::test
