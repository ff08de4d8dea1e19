#pragma once

#include "rewriter/support/bytes.hpp"
#include "tests/timing/evidence.hpp"

namespace ffmafix::test {

/// The timing of the reachable code of a cubin, under its target.
std::pair<isa::Arch, Timing> mine_timing(ByteView cubin);

/// Where a rewrite is timed like neither its original nor the committed evidence.
std::vector<std::string> departures_from_evidence(ByteView stock, ByteView rewritten);

}  // namespace ffmafix::test
