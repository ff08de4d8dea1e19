#pragma once

#include "rewriter/translate.hpp"
#include "tests/support/compile.hpp"

namespace ffmafix::test {

/// Compiles to a cubin with ffmafix-nvcc, and reads the counts of its kernels from the report.
/// Nothing is cached, so the toolkit has to be installed.
Result<Translation> compile_wrapped(const Toolkit& toolkit, const Source& source,
                                    const Build& build);

}  // namespace ffmafix::test
