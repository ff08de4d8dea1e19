#include "wrapper/preload/load_report.hpp"

#include <unistd.h>

#include <fstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "rewriter/support/file.hpp"
#include "rewriter/support/json_output.hpp"
#include "wrapper/preload/locked_file.hpp"

namespace ffmafix::preload {
namespace {

using Json = nlohmann::ordered_json;

/// The version rises only when a field goes away or changes its meaning.
constexpr std::string_view kOpening = R"({"version": 1, "loads": [)";
constexpr std::string_view kClosing = "\n]}\n";

std::string json_of(const LoadRecord& record) {
  Json cubins = Json::array();
  for (const auto& [summary, compiled, cached] : record.cubins) {
    cubins.push_back({{"architecture", summary.architecture.data()},
                      {"compiled", compiled},
                      {"cached", cached},
                      {"kernels", summary.kernels}});
    for (const RuleRow& row : all_rules()) {
      cubins.back()[fmt::format("{}_found", row.name)] = summary.found[row.rule];
      cubins.back()[fmt::format("{}_left", row.name)] = summary.left[row.rule];
    }
  }
  const Json json = {{"process", ::getpid()},
                     {"call", record.call},
                     {"origin", record.origin},
                     {"outcome", record.outcome},
                     {"cubins", std::move(cubins)},
                     {"error", record.error ? Json(describe(*record.error)) : Json()}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Writes the record over the closing brackets, and them again after it.
bool insert(const LockedFile& file, const std::string& record) {
  const std::uint64_t size = file.size();
  std::uint64_t offset = size - kClosing.size();
  std::string prefix = offset == kOpening.size() ? "" : ",";
  std::string_view old_ending = kClosing;
  if (file.read(0, kOpening.size()) != kOpening || file.read(offset, kClosing.size()) != kClosing) {
    if (!file.truncate(0)) return false;
    offset = 0;
    prefix = kOpening;
    old_ending = "";
  }
  if (file.write(offset, fmt::format("{}\n{}{}", prefix, record, kClosing))) return true;
  const int reason = errno;
  file.truncate(offset);
  file.write(offset, old_ending);
  errno = reason;
  return false;
}

Status check_report_file(const std::filesystem::path& path) {
  if (!is_stream(output_path(path))) return check_json_output(path);
  return in_file(fail("the report must be a regular file").value(), path.string());
}

}  // namespace

Status start_report(const std::filesystem::path& path) {
  FFMAFIX_CHECK(check_report_file(path));
  return write_file(path, as_bytes(fmt::format("{}{}", kOpening, kClosing)));
}

bool is_load_report(const std::filesystem::path& path) {
  std::string start(kOpening.size(), '\0');
  return !is_stream(path) &&
         std::ifstream(path).read(start.data(), std::streamsize(start.size())) && start == kOpening;
}

Status add_to_report(const std::filesystem::path& path, const LoadRecord& record) {
  const std::string json = json_of(record);
  FFMAFIX_CHECK(check_report_file(path));
  const LockedFile file(path, 0666);
  if (file && insert(file, json)) return {};
  const std::string reason = std::generic_category().message(errno);
  return in_file(fail("cannot write the report: " + reason).value(), path.string());
}

}  // namespace ffmafix::preload
