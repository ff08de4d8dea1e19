#pragma once

#include "rewriter/files/selection.hpp"

namespace ffmafix::preload {

/// Whether a device of this architecture needs rewritten code. Fails for one that the policy
/// refuses.
Result<bool> needs_rewriting(const Policy& policy, unsigned device_sm);

}  // namespace ffmafix::preload
