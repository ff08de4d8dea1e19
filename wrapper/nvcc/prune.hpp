#pragma once

#include "wrapper/nvcc/amend.hpp"

// Under --prune, nvprune copies each input of the host link with only the targets that nvcc names.

namespace ffmafix::nvcc {

/// The nvprune step with the cubins that stand in for PTX added to its targets.
Step keeping_stand_ins(const Step& nvprune, const Request& request);

/// Warns if `original` has kernels and its pruned `copy` has no device code. With the setting
/// `strict`, prints an error instead and returns false.
bool check_pruned(const std::string& original, const std::string& copy, const Settings& settings);

}  // namespace ffmafix::nvcc
