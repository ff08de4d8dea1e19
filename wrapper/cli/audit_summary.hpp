#pragma once

#include "rewriter/files/audit.hpp"

namespace ffmafix::cli {

/// The verdict on all the files, and a line for each card: the named ones, else all supported ones.
std::string verdicts_on(const std::vector<FileAudit>& files, const Policy& policy,
                        std::string_view card_setting);

/// A table of the ten kernels with the most instructions that the rules forbid, or of all kernels
/// that hold any that a rule could replace.
std::string heaviest_kernels(const std::vector<FileAudit>& files, bool all);

}  // namespace ffmafix::cli
