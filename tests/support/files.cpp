#include "tests/support/files.hpp"

#include "rewriter/support/file.hpp"
#include "tests/support/must.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::test {
namespace fs = std::filesystem;
namespace {

fs::path program_folder() { return must(process::own_executable()).parent_path(); }

}  // namespace

fs::path repository_path(std::string_view relative) {
  for (fs::path root = program_folder(); root.has_relative_path(); root = root.parent_path()) {
    if (fs::exists(root / "tests/kernels/README.md")) return root / relative;
  }
  return fs::path(FFMAFIX_SOURCE_DIR) / relative;
}

fs::path build_path(std::string_view relative) {
  return program_folder().parent_path().parent_path() / relative;
}

fs::path cache_folder() {
  const std::string chosen = process::variable("FFMAFIX_TEST_CACHE");
  if (!chosen.empty()) return fs::absolute(chosen);
  return repository_path("build/kernel-cache");
}

std::string read_text(const fs::path& path) { return std::string(as_text(must(read_file(path)))); }

void write_text(const fs::path& path, std::string_view text) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  must(write_file(path, as_bytes(text)));
}

TemporaryFolder::TemporaryFolder() : directory_(must(process::TemporaryDirectory::create())) {}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view contents) const {
  write_text(path() / name, contents);
  return path() / name;
}

}  // namespace ffmafix::test
