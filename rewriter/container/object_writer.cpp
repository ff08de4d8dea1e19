#include <algorithm>
#include <map>

#include "rewriter/container/host_writer.hpp"
#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

/// What follows a section in the file moves by a multiple of this, and so stays aligned.
constexpr std::uint64_t kFileAlignment = 64;

struct RegrownSection {
  Rope contents;
  /// For the start of each fatbin, and for the section's end: from the old offset to the new.
  std::map<std::int64_t, std::int64_t> starts;

  std::int64_t moved(std::int64_t offset) const {
    // An addend that is relative to the program counter points just before what it means.
    auto start =
        starts.upper_bound(std::min(offset, starts.rbegin()->first) + sizeof(std::int32_t));
    if (start == starts.begin()) return offset;
    --start;
    return std::int64_t(std::uint64_t(offset) + (start->second - start->first));
  }
};

using RegrownSections = std::map<std::uint32_t, RegrownSection>;

Result<RegrownSections> regrow_sections(const HostFile& file, const Edits& edits) {
  RegrownSections sections;
  for (const HostFatbin& held : file.fatbins) {
    if (!held.section) continue;
    RegrownSection& section = sections[*held.section];
    const ByteView old = file.elf.sections[*held.section].contents;
    section.starts[offset_in(old, held.fatbin.bytes)] = section.contents.size();
    FFMAFIX_TRY(Rope written, write_fatbin(held.fatbin, edits));
    section.contents.append_rope(std::move(written));
  }
  for (auto& [index, section] : sections) {
    section.starts[file.elf.sections[index].contents.size()] = section.contents.size();
  }
  return sections;
}

/// A symbol of a fatbin section.
struct MovedSymbol {
  const RegrownSection* section;
  std::uint64_t old_value, new_value;
};

using MovedSymbols = std::map<std::uint64_t, MovedSymbol>;

/// Objects with very many sections keep a symbol's section index in a table of its own.
ByteView extended_indices(const ElfFile& elf) {
  for (const ElfSection& section : elf.sections) {
    if (section.header.sh_type == SHT_SYMTAB_SHNDX) return section.contents;
  }
  return {};
}

MovedSymbols move_symbols(const ElfFile& elf, const RegrownSections& sections,
                          std::vector<Splice>& splices) {
  MovedSymbols moved;
  const ByteView extended = extended_indices(elf);
  for (const ElfSection& table : elf.sections) {
    if (table.header.sh_type != SHT_SYMTAB) continue;
    for_each_entry<Elf64_Sym>(table, [&](std::uint64_t offset, Elf64_Sym symbol) {
      const std::uint64_t index = (offset - table.header.sh_offset) / sizeof(symbol);
      if (symbol.st_shndx >= SHN_LORESERVE && symbol.st_shndx != SHN_XINDEX) return;
      const auto section =
          sections.find(symbol.st_shndx != SHN_XINDEX
                            ? symbol.st_shndx
                            : load<Elf64_Word>(extended, index * sizeof(Elf64_Word)).value_or(0));
      if (section == sections.end()) return;
      const std::uint64_t value = section->second.moved(symbol.st_value);
      moved[index] = {&section->second, symbol.st_value, value};
      symbol.st_size = section->second.moved(symbol.st_value + symbol.st_size) - value;
      symbol.st_value = value;
      splices.push_back(overwrite(offset, symbol));
    });
  }
  return moved;
}

Status move_addends(const ElfFile& elf, const RegrownSections& sections,
                    const MovedSymbols& symbols, std::vector<Splice>& splices) {
  for (const ElfSection& table : elf.sections) {
    const Elf64_Word type = table.header.sh_type;
    if (type == SHT_REL || (type == SHT_RELA && sections.contains(table.header.sh_info))) {
      return fail("the object has relocations of a kind that nvcc's objects do not have",
                  "rewrite the linked file instead");
    }
    if (type != SHT_RELA) continue;
    for_each_entry<Elf64_Rela>(table, [&](std::uint64_t offset, Elf64_Rela relocation) {
      const auto found = symbols.find(ELF64_R_SYM(relocation.r_info));
      if (found == symbols.end()) return;
      const MovedSymbol& symbol = found->second;
      relocation.r_addend =
          symbol.section->moved(symbol.old_value + relocation.r_addend) - symbol.new_value;
      splices.push_back(overwrite(offset, relocation));
    });
  }
  return {};
}

/// Puts the new contents in the place of the old, and moves what follows them in the file.
void replace_sections(const ElfFile& elf, RegrownSections&& sections,
                      std::vector<Splice>& splices) {
  std::vector<Elf64_Shdr> headers;
  headers.reserve(elf.sections.size());
  for (const ElfSection& section : elf.sections) headers.push_back(section.header);
  std::map<std::uint64_t, std::uint64_t> shifts = {{0, 0}};  // from an old offset on; modular
  for (auto& [index, section] : sections) {
    const Elf64_Shdr& old = elf.sections[index].header;
    headers[index].sh_size = section.contents.size();
    section.contents.append_zeros((old.sh_size - section.contents.size()) % kFileAlignment);
    shifts[old.sh_offset + old.sh_size] += section.contents.size() - old.sh_size;
    splices.push_back({old.sh_offset, old.sh_size, std::move(section.contents)});
  }
  std::uint64_t total = 0;
  for (auto& [from, shift] : shifts) shift = total += shift;
  const auto moved = [&](std::uint64_t offset) {
    return offset + std::prev(shifts.upper_bound(offset))->second;
  };

  Splice table{elf.header.e_shoff, headers.size() * sizeof(Elf64_Shdr)};
  for (Elf64_Shdr& header : headers) {
    header.sh_offset = moved(header.sh_offset);
    table.contents.append_value(header);
  }
  splices.push_back(std::move(table));
  splices.push_back(overwrite(offsetof(Elf64_Ehdr, e_shoff), moved(elf.header.e_shoff)));
}

}  // namespace

Result<std::vector<Splice>> regrow_object(const HostFile& file, const Edits& edits) {
  FFMAFIX_TRY(RegrownSections sections, regrow_sections(file, edits));
  std::vector<Splice> splices;
  const MovedSymbols symbols = move_symbols(file.elf, sections, splices);
  FFMAFIX_CHECK(move_addends(file.elf, sections, symbols, splices));
  replace_sections(file.elf, std::move(sections), splices);
  return splices;
}

}  // namespace ffmafix::container
