#pragma once

#include <functional>

#include "wrapper/preload/cache.hpp"
#include "wrapper/preload/driver.hpp"
#include "wrapper/preload/source.hpp"

namespace ffmafix::preload {

/// A cubin after translation, fresh or from the cache.
struct Translated {
  CacheEntry entry;
  bool cached = false;
};

using Translator = std::function<Result<Translated>(const container::Payload& cubin)>;

struct Target {
  Device device;
  bool needs_rewriting = true;
};

struct LoadedCubin {
  CubinSummary summary;
  bool compiled = false;  ///< by the driver, during this load
  bool cached = false;
};

/// What the driver gets in place of a program's image.
struct Substitute {
  Shared image;  ///< empty if the program's own is fine
  std::vector<LoadedCubin> cubins;
};

/// Takes from `source` the code that each target would run, compiling it if need be, and translates
/// it for those that need that. The result holds no PTX, so the driver can make no FFMA from it.
LoadResult<Substitute> make_substitute(const Source& source, const std::vector<Target>& targets,
                                       JitOptions options, const Translator& translator);

}  // namespace ffmafix::preload
