#pragma once

#include "rewriter/files/rewrite_report.hpp"

namespace ffmafix {

/// The JSON of docs/report.md, with a final newline. Invalid UTF-8 in a name becomes U+FFFD.
std::string to_json(const Report& report);

}  // namespace ffmafix
