#pragma once

#include <string_view>

namespace ffmafix::nvcc {

enum class Takes { nothing, value };

struct NvccOption {
  std::string_view name;
  std::string_view long_name;
  Takes takes = Takes::value;
};

/// The switches that change what we do, and the options whose value can look like an option or
/// like `-`, as in `-Xptxas -v`. nvcc's other options need no row: they reach it untouched.
inline constexpr NvccOption kNvccOptions[] = {
    {"-clean", "--clean-targets", Takes::nothing},
    {"-dryrun", "--dryrun", Takes::nothing},
    {"-keep", "--keep", Takes::nothing},
    {"-M", "--generate-dependencies", Takes::nothing},
    {"-MD", "--generate-dependencies-with-compile", Takes::nothing},
    {"-MM", "--generate-nonsystem-dependencies", Takes::nothing},
    {"-MMD", "--generate-nonsystem-dependencies-with-compile", Takes::nothing},
    {"-MP", "--generate-dependency-targets", Takes::nothing},
    {"-run", "--run", Takes::nothing},
    {"-save-temps", "--save-temps", Takes::nothing},
    {"-v", "--verbose", Takes::nothing},
    {"-v2", "--verbose2", Takes::nothing},
    {"-w", "--disable-warnings", Takes::nothing},

    {"-arch", "--gpu-architecture"},
    {"-code", "--gpu-code"},
    {"-D", "--define-macro"},
    {"-fdevice-time-trace", "--fdevice-time-trace"},
    {"-frandom-seed", "--frandom-seed"},
    {"-gencode", "--generate-code"},
    {"-I", "--include-path"},
    {"-include", "--pre-include"},
    {"-isystem", "--system-include"},
    {"-keep-dir", "--keep-dir"},
    {"-L", "--library-path"},
    {"-l", "--library"},
    {"-MF", "--dependency-output"},
    {"-MT", "--dependency-target-name"},
    {"-o", "--output-file"},
    {"-odir", "--output-directory"},
    {"-optf", "--options-file"},
    {"-run-args", "--run-args"},
    {"-t", "--threads"},
    {"-time", "--time"},
    {"-U", "--undefine-macro"},
    {"-Xarchive", "--archive-options"},
    {"-Xcicc", "--cicc-options"},
    {"-Xcompiler", "--compiler-options"},
    {"-Xcudafe", "--cudafe-options"},
    {"-Xfatbin", "--fatbin-options"},
    {"-Xlinker", "--linker-options"},
    {"-Xnvlink", "--nvlink-options"},
    {"-Xnvprune", "--nvprune-options"},
    {"-Xptxas", "--ptxas-options"},
    {"-Xtileiras", "--tileiras-options"},
};

}  // namespace ffmafix::nvcc
