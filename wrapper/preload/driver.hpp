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
  out_of_memory = 2,
  not_initialised = 3,
  file_not_found = 301,
  not_supported = 801,
  unknown = 999,
};

/// A module, a library, a link or a context.
using Handle = void*;

struct JitOptions {
  unsigned count = 0;
  int* names = nullptr;
  void** values = nullptr;
};

/// Why a load fails, for the program and for its user.
struct LoadError {
  LoadError(Error error, Code code = Code::not_supported) : error(std::move(error)), code(code) {}

  Error error;
  Code code;
};

template <class T>
using LoadResult = tl::expected<T, LoadError>;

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

/// CUjitInputType
enum class InputType : int { ptx = 1, fatbin = 2 };

struct LinkJob {
  InputType type = InputType::ptx;
  std::vector<ByteView> inputs;  ///< PTX includes its NUL
  bool specific = false;         ///< whether the target has the suffix `a`
};

/// Has the driver compile and link for `device`. The driver caches this step itself.
LoadResult<Bytes> compile(const LinkJob& job, Device device, JitOptions options);

}  // namespace ffmafix::preload
