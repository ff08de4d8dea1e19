#pragma once

#include "wrapper/preload/driver.hpp"
#include "wrapper/preload/jit_options.hpp"

namespace ffmafix::preload {

/// CUjitInputType
enum class InputType : int { ptx = 1, fatbin = 2 };

/// The device's architecture without or with the suffix `a`, or as the driver takes it by itself.
enum class LinkTarget { plain, specific, context };

struct LinkJob {
  InputType type = InputType::ptx;
  std::vector<ByteView> inputs;  ///< PTX includes its NUL
  LinkTarget target = LinkTarget::plain;
  bool opaque = false;  ///< whether we cannot tell if the linker reads the input
};

/// Has the driver's linker compile for one load. The driver caches this step itself.
class Compiler {
 public:
  /// The program's options hold for every job, and get the answers to the last one.
  explicit Compiler(JitOptions options) : program_options_(options), as_given_(options) {}

  LoadResult<Bytes> compile(const LinkJob& job, Device device);

 private:
  Code link(const LinkJob& job, Device device, Bytes& cubin);
  /// What the driver says to the input as it is. The module is unloaded before it can run.
  Code try_loading(ByteView input, Device device);

  JitOptions program_options_;
  JitOptionList as_given_;
};

}  // namespace ffmafix::preload
