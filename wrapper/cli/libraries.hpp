#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ffmafix::cli {

struct Libraries {
  std::vector<std::filesystem::path> found;
  std::vector<std::string> missing;
};

/// The libraries that the dynamic loader would load with a program, without NVIDIA's driver. None
/// for any other file. Unlike ldd, this runs nothing.
Libraries libraries_of(const std::filesystem::path& program);

}  // namespace ffmafix::cli
