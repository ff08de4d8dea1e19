#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::test {

inline constexpr const char* kTargets[] = {"sm_70", "sm_75", "sm_80", "sm_86",
                                           "sm_89", "sm_90", "sm_90a"};
inline constexpr const char* kOlderRelease = "12.9";

struct Toolkit {
  std::string release;  ///< "13.0"
  /// Empty for a toolkit that is not installed and of which the cache holds cubins.
  std::filesystem::path nvcc;

  /// Those of `kTargets` that it compiles for.
  std::vector<std::string> targets() const;
  /// Its nvdisasm or cuobjdump: beside nvcc, else in .toolkits/tools-RELEASE.
  Result<std::filesystem::path> tool(std::string_view name) const;
  /// The folder that holds its bin/ and include/.
  std::filesystem::path root() const;
};

/// The user's toolkit: nvcc on PATH, else under CUDA_HOME, CUDA_PATH or /usr/local/cuda.
Result<Toolkit> default_toolkit();

/// CUDA 12.9 in .toolkits/cuda-12.9, which has sm_70 and the older ELF ABI.
Result<Toolkit> older_toolkit();

/// The newest tested release, which toolchain/setup.sh puts into .toolkits.
Result<Toolkit> newest_toolkit();

/// The releases of the toolkit matrix, which `toolchain/setup.sh matrix` installs.
std::vector<std::string> matrix_releases();

/// The user's toolkit if it is of this release, else the one in .toolkits.
Result<Toolkit> toolkit_of_release(const std::string& release);

/// The toolkit that makes PTX and links for this one. It is another for 11.8, which is only ptxas.
Result<Toolkit> front_end_of(const Toolkit& toolkit);

/// For a test's parameter; the test then needs `toolkit_of`. Most run with `kToolkitChoices`.
enum class ToolkitChoice { user, older, newest };
inline constexpr ToolkitChoice kToolkitChoices[] = {ToolkitChoice::user, ToolkitChoice::older};
Result<Toolkit> toolkit_of(ToolkitChoice choice);
std::ostream& operator<<(std::ostream& stream, ToolkitChoice choice);

/// What the toolkit's nvdisasm prints for a cubin, or for raw words with `--binary`.
Result<std::string> disassemble(const Toolkit& toolkit, ByteView cubin,
                                std::vector<std::string> options = {"-c"});

}  // namespace ffmafix::test
