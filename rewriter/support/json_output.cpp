#include "rewriter/support/json_output.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace fs = std::filesystem;
namespace {

/// How a build's report, a run's report and the emulator's buffers start, without white space.
constexpr std::string_view kOpenings[] = {R"({"version":1,"ffmafix":)", R"({"version":1,"loads":[)",
                                          R"({"version":1,"buffers":[)"};

bool is_blank_or_ours(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string start(4096, '\0');
  start.resize(stream.read(start.data(), std::streamsize(start.size())).gcount());
  if (start.starts_with(kByteOrderMark)) start.erase(0, kByteOrderMark.size());
  std::erase_if(start, [](const char& c) { return trim({&c, 1}).empty(); });
  const auto opens = [&](std::string_view opening) { return start.starts_with(opening); };
  return (start.empty() && stream.eof()) || std::ranges::any_of(kOpenings, opens);
}

/// Neither need exist yet. What goes to a terminal or to /dev/null spoils nothing.
bool would_collide(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  if (other.empty() || fs::is_character_file(one, ignored)) return false;
  const auto resolved = [&](const fs::path& file) {
    const fs::path canonical = fs::weakly_canonical(fs::absolute(file, ignored), ignored);
    return canonical.empty() ? file : canonical;
  };
  return resolved(one) == resolved(other);
}

}  // namespace

std::string output_path(const std::string& name) {
  return name == "-" ? std::string(kStandardOutput) : name;
}

bool is_run_report(const std::string& path) {
  const char* report = std::getenv(kRunReportVariable);
  return report != nullptr && !path.empty() && would_collide(path, report);
}

Status check_json_output(const std::string& path, const std::vector<std::string>& other_files) {
  if (path.empty()) return {};
  const auto refuse = [&](std::string cause, std::string remedy) {
    return in_file(fail(std::move(cause), std::move(remedy)).value(), path);
  };
  const auto collides = [&](const std::string& other) { return would_collide(path, other); };
  if (std::ranges::any_of(other_files, collides)) {
    return refuse("JSON would overwrite this file of the command",
                  "give the JSON a file of its own");
  }
  std::error_code missing;
  if (!fs::is_regular_file(path, missing) || is_stream(path) || is_blank_or_ours(path)) return {};
  return refuse("JSON would overwrite this file, which is no earlier report of ffmafix",
                "give the JSON a file of its own, or remove this one");
}

Status check_json_replacement(const std::string& path,
                              const std::vector<std::string>& other_files) {
  if (!is_run_report(path)) return check_json_output(path, other_files);
  return in_file({"JSON would overwrite this file, in which `ffmafix run` lists its loads",
                  "give the JSON a file of its own"},
                 path);
}

}  // namespace ffmafix
