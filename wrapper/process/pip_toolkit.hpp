#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ffmafix::process {

/// The programs of this name from NVIDIA's wheels, in the Python environment that holds our own
/// bin/.
std::vector<std::filesystem::path> find_pip_cuda_programs(const std::string& name);

}  // namespace ffmafix::process
