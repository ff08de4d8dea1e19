#pragma once

#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"
#include "wrapper/cuda/driver.hpp"

namespace ffmafix::preload {

using cuda::Code;
using cuda::Handle;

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

/// The driver that the process has loaded, past every hook. It has no functions if there is none.
cuda::Driver loaded_driver();

template <class... Arguments>
Code call_driver(const char* name, Arguments... arguments) {
  return loaded_driver().try_call(name, arguments...);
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
