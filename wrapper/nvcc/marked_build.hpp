#pragma once

#include <filesystem>
#include <optional>

#include "wrapper/nvcc/words.hpp"

/// The steps that build a unit's marked copy: see fma_marks.hpp. Each repeats a command of nvcc's
/// on other files, and writes an empty file at once if the unit writes no FMA.
namespace ffmafix::nvcc {

struct MarkingStep {
  std::string command;  ///< the text of the step to repeat
  std::string input, output;
  process::Environment environment;
  std::filesystem::path scratch;
};

/// Writes the marked copy of the PTX that cicc has made. Returns a warning if the unit's written
/// FMAs also go into LTO IR, where they cannot be followed.
Result<std::optional<Error>> make_marked_ptx(const MarkingStep& step);

/// Assembles the marked PTX as ptxas did the original.
Status make_marked_cubin(const MarkingStep& step);

}  // namespace ffmafix::nvcc
