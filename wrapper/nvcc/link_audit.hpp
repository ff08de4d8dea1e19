#pragma once

#include <string>
#include <vector>

#include "wrapper/nvcc/arguments.hpp"

namespace ffmafix::nvcc {

/// Warns once about each prebuilt file that holds what `policy` would rewrite, or code that we
/// cannot read. With the setting `strict`, prints errors instead and returns false.
bool audit_link_inputs(const std::vector<std::string>& files, const Arguments& arguments,
                       const Policy& policy);

}  // namespace ffmafix::nvcc
