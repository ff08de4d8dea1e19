#include "rewriter/support/elf_tables.hpp"

#include <algorithm>
#include <cstring>

namespace ffmafix::elf {
namespace {

template <class Entry>
std::optional<std::vector<Entry>> load_table(ByteView file, std::uint64_t offset,
                                             std::uint64_t count) {
  if (count == 0) return std::vector<Entry>{};
  const auto table = slice(file, offset, count * sizeof(Entry));
  if (!table) return std::nullopt;
  std::vector<Entry> entries(count);
  std::memcpy(entries.data(), table->data(), table->size());
  return entries;
}

}  // namespace

tl::expected<SectionTable, TableError> read_section_table(ByteView file, const Elf64_Ehdr& header) {
  const auto first = load<Elf64_Shdr>(file, header.e_shoff);
  if (!first || header.e_shentsize != sizeof(Elf64_Shdr)) {
    return tl::unexpected(TableError::outside_file);
  }
  // Files with very many sections keep these two numbers in the first entry.
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first->sh_size;
  const std::uint32_t names = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first->sh_link;
  if (count > kMaxSections) return tl::unexpected(TableError::too_many_sections);
  auto headers = load_table<Elf64_Shdr>(file, header.e_shoff, count);
  if (!headers) return tl::unexpected(TableError::outside_file);
  return SectionTable{std::move(*headers), names};
}

std::optional<std::vector<Elf64_Phdr>> read_segment_table(ByteView file, const Elf64_Ehdr& header) {
  if (header.e_phnum != 0 && header.e_phentsize != sizeof(Elf64_Phdr)) return std::nullopt;
  return load_table<Elf64_Phdr>(file, header.e_phoff, header.e_phnum);
}

bool takes_room(const Elf64_Shdr& section) {
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS;
}

bool takes_room_in_cubin(const Elf64_Shdr& section) {
  // Relocatable code gives uninitialised global, local and shared memory types of their own.
  constexpr Elf64_Word kUninitialised[] = {0x70000007, 0x70000009, 0x7000000a, 0x70000015};
  return takes_room(section) && std::ranges::count(kUninitialised, section.sh_type) == 0;
}

}  // namespace ffmafix::elf
