#pragma once

#include <elf.h>

#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::container {

struct ElfSection {
  std::string_view name;
  Elf64_Shdr header{};
  ByteView contents;  ///< empty for a section that takes no room in the file
};

/// The tables of a host's ELF file. All else stays where it is.
struct ElfFile {
  ByteView bytes;
  Elf64_Ehdr header{};
  std::vector<ElfSection> sections;
  std::vector<Elf64_Phdr> segments;
  std::uint32_t names_index = 0;  ///< of the section that holds the sections' names
};

/// Reads a 64-bit little-endian file, and checks that its sections and segments lie inside it.
Result<ElfFile> read_elf(ByteView bytes);

/// The address at which a byte of the file is loaded, if it is.
std::optional<std::uint64_t> address_of(const ElfFile& file, std::uint64_t offset);

/// Calls `visit(offset in the file, entry)` for each entry of a table.
template <class Entry, class Visitor>
void for_each_entry(const ElfSection& table, Visitor visit) {
  for (std::uint64_t at = 0; const auto entry = load<Entry>(table.contents, at);
       at += sizeof(Entry)) {
    visit(table.header.sh_offset + at, *entry);
  }
}

/// The cubin at the start of `bytes`, which may go on after it. Reads only the cubin's headers.
std::optional<ByteView> leading_cubin(ByteView bytes);

}  // namespace ffmafix::container
