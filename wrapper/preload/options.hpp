#pragma once

#include "rewriter/settings.hpp"

namespace ffmafix::preload {

inline constexpr Option kCacheSizeOption{
    "cache-size", "MIB", "the most that the cache holds; 4096 by default, 0 is off"};

/// What the interceptor reads from the environment, beside kPolicyOptions.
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

}  // namespace ffmafix::preload
