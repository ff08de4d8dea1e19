#include "wrapper/process/temporary_directory.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>

#include "wrapper/process/process.hpp"

namespace ffmafix::process {
namespace fs = std::filesystem;

Result<TemporaryDirectory> TemporaryDirectory::create() {
  const std::string chosen = variable("TMPDIR");
  std::error_code error;
  const fs::path parent = fs::absolute(chosen.empty() ? "/tmp" : chosen, error);
  std::string name = parent / "ffmafix-XXXXXX";
  if (!error && ::mkdtemp(name.data()) != nullptr) return TemporaryDirectory(name);
  if (!error) error = {errno, std::generic_category()};
  return fail(fmt::format("cannot make a folder in {}: {}", parent.string(), error.message()),
              "set TMPDIR to a folder that you can write to");
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace ffmafix::process
