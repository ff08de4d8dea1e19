#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wrapper/nvcc/arguments.hpp"

namespace ffmafix::nvcc {

/// Does the work of nvcc's "Filter Dependencies" step, which has no program: the make rule for
/// `source`, from the line markers in its preprocessed texts. Asking `nvcc -M` instead would
/// preprocess everything a second time.
std::string dependency_rule(const Arguments& arguments, const std::string& source,
                            const std::vector<std::string>& preprocessed);

}  // namespace ffmafix::nvcc
