#pragma once

#include <string>

#include "tests/support/compile.hpp"

namespace ffmafix::test {

/// A file with a random kernel for each seed in [first, first + count): branches, loops, calls,
/// switches, math and register pressure. They are launched like those in tests/kernels. Their
/// output depends on every intermediate value's bits, and on no order of execution.
Source random_kernels(unsigned first, unsigned count);

std::string random_kernel_name(unsigned seed);

}  // namespace ffmafix::test
