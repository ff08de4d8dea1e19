#include "wrapper/preload/load_report.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "rewriter/support/file.hpp"
#include "wrapper/process/descriptor.hpp"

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
                      {"kernels", summary.kernels},
                      {"ffma_found", summary.found.ffma},
                      {"ffma_left", summary.left.ffma},
                      {"dp4a_found", summary.found.dp4a},
                      {"dp4a_left", summary.left.dp4a}});
  }
  const Json json = {{"process", ::getpid()},
                     {"call", record.call},
                     {"origin", record.origin},
                     {"outcome", record.outcome},
                     {"cubins", std::move(cubins)},
                     {"error", record.error ? Json(describe(*record.error)) : Json()}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool holds_at(int file, off_t offset, std::string_view text) {
  std::string found(text.size(), '\0');
  return ::pread(file, found.data(), found.size(), offset) == ssize_t(text.size()) && found == text;
}

/// Writes the record over the closing brackets, and them again after it.
bool insert(int file, const std::string& record) {
  off_t offset = ::lseek(file, 0, SEEK_END) - off_t(kClosing.size());
  std::string prefix = offset == off_t(kOpening.size()) ? "" : ",";
  if (!holds_at(file, 0, kOpening) || !holds_at(file, offset, kClosing)) {
    if (::ftruncate(file, 0) != 0) return false;
    offset = 0;
    prefix = kOpening;
  }
  const std::string text = fmt::format("{}\n{}{}", prefix, record, kClosing);
  return ::pwrite(file, text.data(), text.size(), offset) == ssize_t(text.size());
}

}  // namespace

Status start_report(const std::filesystem::path& path) {
  std::error_code missing;
  if (std::filesystem::is_other(path, missing)) {
    return in_file(fail("the report must be a regular file").value(), path.string());
  }
  return write_file(path, as_bytes(fmt::format("{}{}", kOpening, kClosing)));
}

Status add_to_report(const std::filesystem::path& path, const LoadRecord& record) {
  const std::string json = json_of(record);
  const process::Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  while (file && ::flock(file.get(), LOCK_EX) != 0 && errno == EINTR) continue;
  const bool written = file && insert(file.get(), json);
  const std::string reason = std::generic_category().message(errno);
  // Closing would not unlock it if another thread has forked meanwhile.
  if (file) ::flock(file.get(), LOCK_UN);
  if (!written) return in_file(fail("cannot write the report: " + reason).value(), path.string());
  return {};
}

}  // namespace ffmafix::preload
