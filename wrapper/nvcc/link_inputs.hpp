#pragma once

#include <set>
#include <string>
#include <vector>

#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

/// The prebuilt files that a host link reads, each once: those that it names, and the libraries
/// that its `-l` options find, with thin archives and linker scripts opened. The plan's own files,
/// which are `generated`, are left out, and so are the runtime libraries that nvcc adds to every
/// link.
std::vector<std::string> link_inputs(const Step& link, const std::set<std::string>& generated);

}  // namespace ffmafix::nvcc
