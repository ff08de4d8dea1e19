#pragma once

#include "rewriter/emulator/launch.hpp"
#include "tests/support/compile.hpp"

namespace ffmafix::test {

/// A dense `mma.sync` of `rows` by 8 by `depth`, with its types as PTX spells them.
struct MatrixForm {
  unsigned rows, depth;
  std::string a, b, sums;
  bool saturates = false;

  std::string kernel() const;
  bool exists_on(std::string_view target) const;
};

/// Those of IMMA on 8 bits, and of HMMA.
std::vector<MatrixForm> matrix_forms();

/// A kernel `(in, out, int)` for each form that the target has. Each block is one warp, and
/// computes D = A B + C. It finds A, the transpose of B, and C row by row in `in`, and leaves D so
/// in `out`.
Source matrix_source();

/// The same forms, for a source that defines MATRIX_KERNEL itself.
Source with_matrix_kernels(Source source);

enum class Elements {
  moderate,  ///< floats between 1/8 and 8 in size; any bytes, and sums far from overflow
  extreme,   ///< any exponent, with zeros, subnormals, infinities and NaN; sums close to overflow
};

/// Of `problems` blocks, with seeded elements.
emulator::Launch matrix_launch(const MatrixForm& form, unsigned problems, Elements elements);

/// Holds `out` to a plain loop: integers exactly, floats within the error bound of a sum of that
/// many terms, and with its infinities and NaN. Describes the first element that fails, if any.
std::string matrix_errors(const MatrixForm& form, const emulator::Launch& launch, ByteView out);

/// tests/gpu/kernels/matrix_loops.cu
Source matrix_loops_source();

/// One block of a kernel of that file. Floats are small whole numbers, so every sum is exact.
emulator::Launch matrix_loop_launch(const std::string& kernel, unsigned threads, int rounds);

}  // namespace ffmafix::test
