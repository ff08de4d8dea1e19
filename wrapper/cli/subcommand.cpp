#include "wrapper/cli/subcommand.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "rewriter/container/format.hpp"
#include "rewriter/device_code.hpp"

namespace ffmafix::cli {
namespace fs = std::filesystem;
namespace {

bool holds_code(const fs::path& path) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return false;
  const Result<MappedFile> file = MappedFile::open(path);
  return file && container::format_of(file->bytes()) != container::Format::foreign;
}

}  // namespace

Status check_json_output(const std::string& path, const std::vector<std::string>& others) {
  std::error_code ignored;
  if (path.empty() || fs::is_other(path, ignored)) return {};
  const auto resolved = [&](const std::string& file) {
    return fs::weakly_canonical(fs::absolute(file, ignored), ignored);
  };
  if (!holds_code(path) && std::ranges::count(others, resolved(path), resolved) == 0) return {};
  return in_file(fail("JSON would overwrite this file", "give the JSON a file of its own").value(),
                 path);
}

void print_error(const Error& error) {
  std::fflush(stdout);
  std::fputs(fmt::format("ffmafix: {}\n", describe(error)).c_str(), stderr);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ffmafix::cli
