#pragma once

#include <map>

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/cubin/symbols.hpp"
#include "rewriter/ir/function.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::ir {

/// One word of an attribute.
struct AttributeField {
  std::uint32_t section = 0, position = 0;
};

/// A code section and the tables that describe it, by section and symbol index.
struct CodeSection {
  std::uint32_t index = 0;
  Linkage linkage = Linkage::internal;
  Resources resources;
  std::vector<std::uint32_t> symbols;
  std::vector<std::uint32_t> info_sections;
  std::vector<std::uint32_t> relocation_tables;
  std::vector<std::uint32_t> constant_banks;
  std::optional<AttributeField> register_count, frame_size, stack_size;
};

/// A cubin with its code sections indexed. It cannot be copied: the symbols point into the file.
struct Module {
  cubin::Cubin file;
  isa::Arch arch{};
  bool unoptimised = false;
  bool sanitized = false;
  ToolkitRelease toolkit;  ///< the latest that compiled any of its functions
  std::vector<cubin::Symbol> symbols;
  std::map<std::uint32_t, CodeSection> code;

  Module() = default;
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;
};

Result<Module> index_module(cubin::Cubin file, isa::Arch arch);

/// The indirect branches of a code section.
Result<std::vector<cubin::BranchTable>> branch_tables(const Module& module,
                                                      const CodeSection& code);

/// Up to sm_89 a code section's `sh_info` holds its register count above its symbol's index.
inline constexpr unsigned kInfoRegisterShift = 24;

}  // namespace ffmafix::ir
