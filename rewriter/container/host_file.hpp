#pragma once

#include <vector>

#include "rewriter/container/elf_file.hpp"
#include "rewriter/container/scan.hpp"

namespace ffmafix::container {

inline constexpr std::string_view kFatbinSection = ".nv_fatbin";
inline constexpr std::string_view kRelocatableFatbinSection = "__nv_relfatbin";

struct HostFatbin {
  Fatbin fatbin;
  /// The index of the fatbin section that holds it; nothing if it lies among other data.
  std::optional<std::uint32_t> section;
  /// In a linked file, the file offsets of all the words that hold its address.
  std::vector<std::uint64_t> pointers;
  /// Whether we know every reference to it, so that it may move and grow.
  bool movable = false;
};

/// The device code in an object, a shared library or an executable.
struct HostFile {
  ElfFile elf;
  /// In an order that rewriting keeps: those that can move, then the others.
  std::vector<HostFatbin> fatbins;
  std::vector<LooseImage> loose;
};

Result<HostFile> read_host_file(ByteView bytes);

}  // namespace ffmafix::container
