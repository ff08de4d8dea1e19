#pragma once

#include "rewriter/emulator/execution.hpp"

namespace ffmafix::emulator {

/// Stands in for the driver's printf, malloc, free or failed assert at `address`, for `lanes`.
/// Returns their return addresses.
PerLane<std::uint64_t> call_driver(Execution& x, std::uint64_t address, Mask lanes);

}  // namespace ffmafix::emulator
