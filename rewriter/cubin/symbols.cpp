#include "rewriter/cubin/symbols.hpp"

#include <fmt/core.h>

namespace ffmafix::cubin {
namespace {

constexpr unsigned char kEntryFlag = 0x10;  // in st_other

std::optional<std::uint32_t> first_of_type(const Cubin& cubin, Elf64_Word type) {
  for (std::uint32_t i = 0; i < cubin.sections.size(); ++i) {
    if (cubin.sections[i].header.sh_type == type) return i;
  }
  return std::nullopt;
}

bool has_addends(const Section& table) { return table.header.sh_type == SHT_RELA; }

std::size_t entry_size(const Section& table) {
  return has_addends(table) ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
}

}  // namespace

std::optional<std::uint32_t> symbol_table_index(const Cubin& cubin) {
  return first_of_type(cubin, SHT_SYMTAB);
}

Result<std::vector<Symbol>> read_symbols(const Cubin& cubin) {
  const auto index = symbol_table_index(cubin);
  if (!index) return damaged("it has no symbol table");
  const Section& table = cubin.sections[*index];
  if (table.header.sh_link >= cubin.sections.size()) return damaged("its symbols have no names");
  const ByteView names = cubin.sections[table.header.sh_link].data;
  const auto wide = first_of_type(cubin, SHT_SYMTAB_SHNDX);
  const ByteView wide_indices = wide ? ByteView(cubin.sections[*wide].data) : ByteView();

  std::vector<Symbol> symbols;
  while (const auto entry = load<Elf64_Sym>(table.data, symbols.size() * sizeof(Elf64_Sym))) {
    const auto name = load_string(names, entry->st_name);
    std::optional<std::uint32_t> section = entry->st_shndx < SHN_LORESERVE ? entry->st_shndx : 0;
    if (entry->st_shndx == SHN_XINDEX) section = load<Elf64_Word>(wide_indices, 4 * symbols.size());
    if (!name || !section || *section >= cubin.sections.size()) {
      return damaged(fmt::format("symbol {} has a bad name or section", symbols.size()));
    }
    symbols.push_back({.name = *name,
                       .section = *section,
                       .value = entry->st_value,
                       .size = entry->st_size,
                       .type = std::uint8_t(ELF64_ST_TYPE(entry->st_info)),
                       .binding = std::uint8_t(ELF64_ST_BIND(entry->st_info)),
                       .is_kernel = (entry->st_other & kEntryFlag) != 0});
  }
  return symbols;
}

bool is_relocation_table(const Section& section) {
  return section.header.sh_type == SHT_REL || has_addends(section);
}

Result<std::vector<Relocation>> read_relocations(const Section& table) {
  if (table.data.size() % entry_size(table) != 0) {
    return damaged(fmt::format("{} ends inside an entry", table.name));
  }
  std::vector<Relocation> relocations;
  for (std::size_t at = 0; at < table.data.size(); at += entry_size(table)) {
    const Elf64_Rel entry = *load<Elf64_Rel>(table.data, at);
    Relocation& relocation = relocations.emplace_back(
        Relocation{entry.r_offset, std::uint32_t(ELF64_R_TYPE(entry.r_info)),
                   std::uint32_t(ELF64_R_SYM(entry.r_info))});
    if (has_addends(table)) relocation.addend = load<std::int64_t>(table.data, at + sizeof(entry));
  }
  return relocations;
}

void store_relocation(Section& table, std::size_t index, const Relocation& relocation) {
  assert(relocation.addend.has_value() == has_addends(table));
  const std::size_t at = index * entry_size(table);
  store(table.data, at,
        Elf64_Rel{relocation.offset, ELF64_R_INFO(relocation.symbol, relocation.type)});
  if (relocation.addend) store(table.data, at + sizeof(Elf64_Rel), *relocation.addend);
}

}  // namespace ffmafix::cubin
