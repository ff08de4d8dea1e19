#pragma once

#include <map>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::nvcc {

/// What the host code and the linker expect of a cubin.
struct Interface {
  std::string architecture;
  bool relocatable = false;
  /// By kernel: its parameters' records of ordinal, offset and size.
  std::map<std::string, std::vector<Bytes>> kernels;
  /// Every function that it defines for others, kernels included.
  std::vector<std::string> functions;
};

Result<Interface> interface_of(ByteView cubin);

/// Whether `substitute` is an edit of `generated`: for the same architecture and stage of the
/// build, with a function in common.
bool is_meant_for(const Interface& substitute, const Interface& generated);

/// Fails unless the two have the same kernels with the same parameters.
Status check_same_kernels(const Interface& substitute, const Interface& generated);

}  // namespace ffmafix::nvcc
