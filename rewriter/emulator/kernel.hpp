#pragma once

#include "rewriter/cubin/symbols.hpp"
#include "rewriter/emulator/launch.hpp"

namespace ffmafix::emulator {

/// What a cubin declares about a kernel.
struct Kernel {
  struct Parameter {
    std::uint32_t offset = 0, size = 0;  ///< from `parameter_base` on
  };

  std::uint32_t section = 0;
  std::uint32_t registers = 0;
  std::uint32_t stack_bytes = 0;
  std::uint32_t static_shared_bytes = 0;
  /// That size includes the driver's part, as it does after the final link but not under `-ewp`.
  bool counts_reserved_shared = true;
  std::uint64_t max_threads = 1024;
  std::uint32_t parameter_base = 0;  ///< in constant bank 0
  std::vector<Parameter> parameters;
};

Result<Kernel> find_kernel(const cubin::Cubin& cubin, const std::vector<cubin::Symbol>& symbols,
                           std::string_view name);

/// Fails where the driver would refuse the launch.
Status check_launch(const Kernel& kernel, const Launch& launch);

}  // namespace ffmafix::emulator
