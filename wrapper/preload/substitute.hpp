#pragma once

#include <functional>

#include "wrapper/preload/choices.hpp"

namespace ffmafix::preload {

/// A cubin after translation, fresh or from the cache.
struct Translated {
  CacheEntry entry;
  bool cached = false;
};

using Translator = std::function<Result<Translated>(const container::Payload& cubin)>;

struct LoadedCubin {
  CubinSummary summary;
  bool compiled = false;  ///< by the driver, during this load
  bool cached = false;
};

/// What the driver gets in place of a program's image.
struct Substitute {
  Shared image;  ///< empty if the program's own is fine
  std::vector<LoadedCubin> cubins;
  bool compiled = false;  ///< whether the driver has compiled any of it
};

/// Translates the choices that need it, and packs them all as one image.
Result<Substitute> make_substitute(const std::vector<Choice>& choices,
                                   const Translator& translator);

}  // namespace ffmafix::preload
