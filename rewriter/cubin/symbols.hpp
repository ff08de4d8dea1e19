#pragma once

#include "rewriter/cubin/elf.hpp"

namespace ffmafix::cubin {

struct Symbol {
  std::string_view name;      ///< points into the cubin's string table
  std::uint32_t section = 0;  ///< 0 if it is not defined in a section
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  std::uint8_t type = STT_NOTYPE;
  std::uint8_t binding = STB_LOCAL;
  bool is_kernel = false;
};

/// The symbol table, by index.
Result<std::vector<Symbol>> read_symbols(const Cubin& cubin);

/// The index of the section that `read_symbols` reads.
std::optional<std::uint32_t> symbol_table_index(const Cubin& cubin);

struct Relocation {
  std::uint64_t offset = 0;  ///< in the section that the table's `sh_info` names
  std::uint32_t type = 0;
  std::uint32_t symbol = 0;
  std::optional<std::int64_t> addend;  ///< nothing in a REL table, where it stands in place
};

bool is_relocation_table(const Section& section);
Result<std::vector<Relocation>> read_relocations(const Section& table);
/// Overwrites the entry with this index.
void store_relocation(Section& table, std::size_t index, const Relocation& relocation);

}  // namespace ffmafix::cubin
