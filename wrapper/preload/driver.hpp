#pragma once

#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

// The little of the CUDA driver's interface that the interceptor uses, declared here so that it
// builds without a toolkit.

namespace ffmafix::preload {

/// CUresult
enum class Code : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialised = 3,
  no_binary_for_gpu = 209,
  file_not_found = 301,
  not_supported = 801,
  unknown = 999,
};

/// A module, a library, a link or a context.
using Handle = void*;

/// Why a load fails, for the program and for its user.
struct LoadError {
  LoadError(Error error, Code code = Code::not_supported, bool refusal = true)
      : error(std::move(error)), code(code), refusal(refusal) {}

  Error error;
  Code code;
  bool refusal;  ///< false if the load would fail without ffmafix too
};

template <class T>
using LoadResult = tl::expected<T, LoadError>;

/// Whether the process has loaded libcuda.so.1, and not only through dlmopen.
bool has_driver();

/// A function of the driver that the process has loaded, past every hook; else null.
void* driver_function(const char* name);

template <class... Arguments>
Code call_driver(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Code (*)(Arguments...)>(driver_function(name));
  return function == nullptr ? Code::not_initialised : function(arguments...);
}

struct Device {
  int ordinal = 0;
  unsigned sm = 0;
};

/// A module is for the current context's device, and a library for all that are visible.
enum class Scope { current_context, every_device };

/// One device for each architecture in the scope.
tl::expected<std::vector<Device>, Code> devices_in(Scope scope);

}  // namespace ffmafix::preload
