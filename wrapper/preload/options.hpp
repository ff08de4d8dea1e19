#pragma once

#include "rewriter/policy/settings.hpp"

namespace ffmafix::preload {

inline constexpr Option kCacheSizeOption{
    "cache-size", "MIB", "the most that the cache holds; 4096 by default, 0 is off"};

/// What the interceptor reads from the environment, beside `policy_options`.
inline constexpr auto kLoadOptions = std::to_array<Option>({
    {"report", "FILE", "list what was loaded and done, as JSON"},
    {"allow-unrewritten", "", "load what cannot be rewritten as it is, with a warning"},
    kCacheSizeOption,
});

struct LoadSettings {
  std::string report;
  bool allow_unrewritten = false;
  std::uint64_t cache_bytes = 0;
};

Result<LoadSettings> resolve_load_settings(const Settings& settings);

/// The settings of a process that the library is loaded into.
Result<LoadSettings> load_settings_from_environment();

/// Names the report of loads for this process and its children, in a variable of its own:
/// FFMAFIX_REPORT would make an ffmafix-nvcc among them write its report over that one.
void hand_down_report(const std::string& path);

/// Under a plain LD_PRELOAD, hands down FFMAFIX_REPORT once it holds loads.
void protect_report();

}  // namespace ffmafix::preload
