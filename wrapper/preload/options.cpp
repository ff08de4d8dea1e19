#include "wrapper/preload/options.hpp"

#include <charconv>

#include <fmt/core.h>

#include "rewriter/support/json_output.hpp"
#include "wrapper/preload/load_report.hpp"
#include "wrapper/preload/symbols.hpp"

namespace ffmafix::preload {
namespace {

constexpr const char* kReportVariable = "FFMAFIX_REPORT";
constexpr std::uint32_t kDefaultCacheMebibytes = 4096;

Result<std::uint64_t> cache_bytes_of(const std::string& text) {
  std::uint32_t mebibytes = kDefaultCacheMebibytes;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, mebibytes);
  if (!text.empty() && (parsed.ec != std::errc() || parsed.ptr != end)) {
    return fail(fmt::format("'{}' is not a cache size", text),
                "give --cache-size or FFMAFIX_CACHE_SIZE a whole number of MiB");
  }
  return std::uint64_t{mebibytes} << 20;
}

}  // namespace

Result<LoadSettings> resolve_load_settings(const Settings& settings) {
  const std::string allow = value_of(settings, "allow-unrewritten");
  if (!allow.empty() && allow != "0" && allow != "1") {
    return fail(fmt::format("FFMAFIX_ALLOW_UNREWRITTEN is '{}'", allow), "set it to 0 or 1");
  }
  FFMAFIX_TRY(const std::uint64_t cache_bytes, cache_bytes_of(value_of(settings, "cache-size")));
  return LoadSettings{value_of(settings, "report"), allow == "1", cache_bytes};
}

Result<LoadSettings> load_settings_from_environment() {
  FFMAFIX_TRY(LoadSettings load, resolve_load_settings(with_environment({}, kLoadOptions)));
  // Within a run, FFMAFIX_REPORT may be meant for the compiler.
  if (const char* path = std::getenv(kRunReportVariable)) load.report = path;
  return load;
}

void hand_down_report(const std::string& path) {
  set_variable(kRunReportVariable, path.c_str());
  set_variable(kReportVariable, nullptr);
}

void protect_report() {
  const char* path = ::secure_getenv(kReportVariable);
  if (path != nullptr && is_load_report(path)) hand_down_report(path);
}

}  // namespace ffmafix::preload
