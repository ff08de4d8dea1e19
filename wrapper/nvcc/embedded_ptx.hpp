#pragma once

#include "wrapper/nvcc/amend.hpp"

namespace ffmafix::nvcc {

/// Takes from each fatbinary step the images that the driver could compile, and adds the ptxas,
/// tileiras and nvlink steps for the cubins that have to stand in for them. Notes the images that
/// stay.
Result<Amended> replace_embedded_ptx(const std::vector<Step>& steps, const Request& request);

/// Where to put a file that nvcc does not know of: among its kept files, or else in the scratch
/// folder, where `number` keeps it apart from others of that name.
std::string intermediate_path(const Request& request, std::size_t number, const std::string& name);

}  // namespace ffmafix::nvcc
