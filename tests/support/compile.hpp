#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "tests/support/toolkit.hpp"

namespace ffmafix::test {

/// A whole CUDA source: it includes no file of ours.
struct Source {
  std::string name;  ///< without `.cu`
  std::string text;

  /// The nvcc options on its `// flags:` line.
  std::vector<std::string> flags() const;
  /// False if it has a `// targets:` line that lacks `target`.
  bool supports(std::string_view target) const;
};

/// Reads a `.cu` file and pastes in each `#include "FILE"`, which is relative to the repository.
Source read_source(const std::filesystem::path& path);

/// tests/kernels/NAME.cu, and all of them in the order of their names.
Source shared_kernel(std::string_view name);
std::vector<Source> shared_kernels();

/// tests/faults/NAME.cu
Source fault_source(std::string_view name);

struct Build {
  std::string target = "sm_90";
  std::vector<std::string> flags;  ///< after the source's own
  bool link = true;                ///< whether `-rdc=true` code is made loadable with `-dlink`
};

/// Whether the source is for that target, and the toolkit can link it if it has to.
bool can_build(const Toolkit& toolkit, const Source& source, const Build& build);

/// Compiles with stock nvcc, or takes the result from `cache_folder()`. Targets of one generation
/// share their PTX: sm_86 and sm_89 are assembled from compute_80. Threads may compile at once.
Result<Bytes> compile_cubin(const Toolkit& toolkit, const Source& source, const Build& build = {});
Result<std::string> compile_ptx(const Toolkit& toolkit, const Source& source,
                                const Build& build = {});

}  // namespace ffmafix::test
