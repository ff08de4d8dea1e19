#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "tests/support/compile.hpp"

namespace ffmafix::test {

/// As in tests/gpu/kernels/triples.cu.
struct Recipe {
  std::uint64_t seed = 0;
  float factor = 0, addend = 0;
  bool has_factor = false, has_addend = false;
  bool raw_bits = false;
};

/// A kernel `(const Triple* in, float* out, int one, float uniform)` and how to feed it.
struct Form {
  std::string kernel;
  Recipe recipe;
  float uniform = 0;
};

struct FfmaForms {
  Source source;
  std::vector<Form> forms;  ///< the first is `a * b + c` in registers
};

/// tests/gpu/kernels/ffma_forms.cu, with a kernel for each of many constant factors and addends.
FfmaForms ffma_forms();

/// Rounding, flush and saturation.
struct FfmaSetting {
  unsigned rounding = 0;
  bool ftz = false, fmz = false, saturate = false;

  std::string name() const;
  /// Patches every FFMA, since PTX cannot ask for .FMZ.
  Bytes apply_to(ByteView cubin) const;
};

std::vector<FfmaSetting> ffma_settings();

}  // namespace ffmafix::test
