#pragma once

#include "rewriter/files/device_code.hpp"

namespace ffmafix::preload {

/// Whether a device of this architecture needs rewritten code. Fails for one that the policy
/// neither supports nor lets through.
Result<bool> needs_rewriting(const Policy& policy, unsigned device_sm);

/// Whether a device can run this cubin, or have this PTX compiled.
bool suits(const Image& image, unsigned device_sm);

/// The cubins of a fatbin among which the driver would choose for a device: those of the highest
/// architecture that it runs, with and without a suffix.
std::vector<const Image*> best_cubins(const std::vector<Image>& images, unsigned device_sm);

/// The PTX of the highest architecture that compiles for a device, or null.
const Image* best_ptx(const std::vector<Image>& images, unsigned device_sm);

}  // namespace ffmafix::preload
