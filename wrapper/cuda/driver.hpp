#pragma once

#include "rewriter/support/error.hpp"

// The little of the CUDA driver's interface that we use, declared here and bound at run time so
// that ffmafix builds without a toolkit and runs without a driver.

namespace ffmafix::cuda {

inline constexpr const char* kDriverLibrary = "libcuda.so.1";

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

/// CUdevice_attribute
enum class Attribute : int { multiprocessors = 16, major = 75, minor = 76 };

class Driver {
 public:
  using Dlsym = void* (*)(void* library, const char* name);

  /// A driver that has no function.
  Driver() = default;
  /// `library` is never closed: the driver leaves threads behind.
  Driver(void* library, Dlsym dlsym) : library_(library), dlsym_(dlsym) {}

  /// Loads the library, and does not initialise it. The error is the dynamic linker's.
  static Result<Driver> load();

  /// Null if the driver lacks the function.
  void* find(const char* name) const;

  /// The arguments' types are the function's signature. A missing one gives `not_initialised`.
  template <class... Arguments>
  Code try_call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<Code (*)(Arguments...)>(find(name));
    return function == nullptr ? Code::not_initialised : function(arguments...);
  }

  /// The same, with a failure in words.
  template <class... Arguments>
  Status call(const char* name, Arguments... arguments) const {
    const Code code = try_call(name, arguments...);
    if (code == Code::success) return {};
    return failure(name, code);
  }

  /// Such as 80 for sm_80.
  tl::expected<unsigned, Code> try_architecture_of(int device) const;
  Result<unsigned> architecture_of(int device) const;

  Result<std::string> name_of(int device) const;

 private:
  Failure failure(const char* name, Code code) const;

  void* library_ = nullptr;
  Dlsym dlsym_ = nullptr;
};

}  // namespace ffmafix::cuda
