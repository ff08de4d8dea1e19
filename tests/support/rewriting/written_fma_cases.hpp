#pragma once

#include <functional>

#include "rewriter/emulator/launch.hpp"
#include "tests/support/compile.hpp"

/// The kernels of tests/faults that rely on the single rounding of an `fmaf`.
namespace ffmafix::test {

/// All of them in one unit.
Source written_fma_source();

/// Gives a launch's arguments as the kernel left them.
using Launcher =
    std::function<std::vector<emulator::Argument>(ByteView cubin, const emulator::Launch&)>;

/// The names of those that give a wrong result, each followed by a space.
std::string wrong_written_fmas(ByteView cubin, const Launcher& run);

}  // namespace ffmafix::test
