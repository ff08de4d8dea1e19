#pragma once

#include "rewriter/files/audit.hpp"

namespace ffmafix::cli {

/// All but the tensor rules that have nothing to replace.
std::vector<RuleRow> rules_to_show(const RuleCounts& total);

/// Indented lines that sum up the images by kind and architecture.
std::string describe_images(const std::vector<ImageAudit>& images);

}  // namespace ffmafix::cli
