#include "wrapper/preload/options.hpp"

#include <charconv>

#include <fmt/core.h>

namespace ffmafix::preload {
namespace {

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

}  // namespace ffmafix::preload
