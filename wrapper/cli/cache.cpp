#include "wrapper/preload/cache.hpp"

#include <fmt/core.h>

#include "wrapper/cli/subcommands.hpp"
#include "wrapper/preload/options.hpp"

namespace ffmafix::cli {
namespace {

using preload::Cache;

double mebibytes(std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

Result<Exit> cache(const Invocation& invocation) {
  FFMAFIX_TRY(const std::filesystem::path folder, user_cache_folder());
  const std::string name = printable(folder.string());
  if (invocation.has("clear")) {
    FFMAFIX_TRY(const preload::CacheUsage removed, Cache::clear(folder));
    fmt::print("{}: removed {}, {:.1f} MiB\n", name, counted(removed.entries, "cubin"),
               mebibytes(removed.bytes));
    return Exit::success;
  }
  FFMAFIX_TRY(const preload::LoadSettings load,
              preload::resolve_load_settings(invocation.settings));
  const preload::CacheUsage usage = Cache::usage(folder);
  fmt::print("{}: {}, {:.1f} of at most {:.0f} MiB\n", name, counted(usage.entries, "cubin"),
             mebibytes(usage.bytes), mebibytes(load.cache_bytes));
  return Exit::success;
}

}  // namespace

Subcommand cache_subcommand() {
  return {.name = "cache",
          .help = "Show or clear the code that `run` has stored",
          .options = {{"clear", "", "remove all of it"}},
          .settings = {preload::kCacheSizeOption},
          .run = cache};
}

}  // namespace ffmafix::cli
