#pragma once

#include "rewriter/files/audit.hpp"

namespace ffmafix {

/// The JSON of docs/audit.md, with a final newline.
std::string to_json(const std::vector<FileAudit>& files);

}  // namespace ffmafix
