#pragma once

#include "rewriter/files/audit.hpp"

namespace ffmafix::cli {

enum class Detail { architectures, kernels };

/// Indented lines that sum up the images by kind and architecture.
std::string describe_images(const std::vector<ImageAudit>& images, Detail detail);

}  // namespace ffmafix::cli
