#pragma once

#include "wrapper/preload/cache.hpp"
#include "wrapper/preload/driver.hpp"
#include "wrapper/preload/jit_options.hpp"
#include "wrapper/preload/source.hpp"

namespace ffmafix::preload {

struct Target {
  Device device;
  bool needs_rewriting = true;
};

/// An image that some target would run.
struct Choice {
  container::Payload payload;
  bool rewrite = false;
  ByteView fatbin;  ///< the program's, if the image is one of its entries

  /// For a cubin that the driver has made: its owner and its architecture.
  Shared compiled;
  unsigned sm = 0;
  bool specific = false;
};

struct Choices {
  std::vector<Choice> images;
  std::vector<Error> warnings;  ///< for healthy cards that are left without code
};

/// Takes from `source` what each target would run, compiling it if need be. A target that needs
/// rewriting gets cubins, or nothing if the driver would find no code for it either.
LoadResult<Choices> choose(const Source& source, const std::vector<Target>& targets,
                           JitOptions options);

}  // namespace ffmafix::preload
