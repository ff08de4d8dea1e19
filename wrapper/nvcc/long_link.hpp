#pragma once

#include <vector>

#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

/// Whether nvcc moved the words of a long nvlink command, its output among them, into a file.
bool has_hidden_link(const std::vector<Step>& steps);

/// Reads those files back into their commands.
Status reveal_links(std::vector<Step>& steps);

/// With --keep, x/u.cu and y/u.cu both compile to u.o. Gives each such object a name of its own.
void separate_objects(std::vector<Step>& steps);

}  // namespace ffmafix::nvcc
