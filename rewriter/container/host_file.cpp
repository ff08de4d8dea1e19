#include "rewriter/container/host_file.hpp"

#include <algorithm>
#include <map>

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

/// The wrappers of tile code lie in a second section, whose name goes on with "Alt".
constexpr std::string_view kWrapperSection = ".nvFatBinSegment";
constexpr std::uint64_t kPointerSize = 8;

/// Reads the fatbin sections strictly, and searches all that lies between them.
Status find_device_code(HostFile& file) {
  const ElfFile& elf = file.elf;
  std::multimap<std::uint64_t, std::uint32_t> by_offset;
  for (std::uint32_t i = 0; i < elf.sections.size(); ++i) {
    const ElfSection& section = elf.sections[i];
    const bool named = section.name == kFatbinSection || section.name == kRelocatableFatbinSection;
    if (named && !section.contents.empty()) by_offset.emplace(section.header.sh_offset, i);
  }
  Sightings others;
  std::uint64_t position = 0;
  for (const auto& [offset, index] : by_offset) {
    if (offset < position) return damaged("ELF file", "its sections overlap");
    FFMAFIX_CHECK(scan(elf.bytes.subspan(position, offset - position), others));
    FFMAFIX_TRY(std::vector<Fatbin> fatbins, read_fatbins(elf.sections[index].contents));
    for (Fatbin& fatbin : fatbins) file.fatbins.push_back({std::move(fatbin), index});
    position = offset + elf.sections[index].contents.size();
  }
  FFMAFIX_CHECK(scan(elf.bytes.subspan(position), others));
  for (Fatbin& fatbin : others.fatbins) file.fatbins.push_back({std::move(fatbin)});
  file.loose = std::move(others.loose);
  return {};
}

/// A word that holds an address.
struct Pointer {
  std::uint64_t offset;  ///< in the file
  std::uint64_t target;
};

bool is_relative(const Elf64_Ehdr& header, const Elf64_Rela& relocation) {
  const std::uint64_t type = ELF64_R_TYPE(relocation.r_info);
  return (header.e_machine == EM_X86_64 && type == R_X86_64_RELATIVE) ||
         (header.e_machine == EM_AARCH64 && type == R_AARCH64_RELATIVE);
}

/// For each wrapper, by the address of its pointer: the word itself, and after it the addend of a
/// relocation that overrides it. A pointer that is relocated against a symbol is left out.
std::map<std::uint64_t, std::vector<Pointer>> wrapper_pointers(const ElfFile& elf) {
  std::map<std::uint64_t, std::vector<Pointer>> pointers;
  for (const ElfSection& section : elf.sections) {
    if (!section.name.starts_with(kWrapperSection)) continue;
    // Linkers may pad between wrappers.
    for (std::uint64_t at = 0; const auto wrapper = load<FatbinWrapper>(section.contents, at);) {
      const bool real = wrapper->magic == FatbinWrapper::kMagic;
      const std::uint64_t field = at + offsetof(FatbinWrapper, fatbin);
      if (real) {
        pointers[section.header.sh_addr + field] = {
            {section.header.sh_offset + field, wrapper->fatbin}};
      }
      at += real ? sizeof(FatbinWrapper) : kPointerSize;
    }
  }
  for (const ElfSection& table : elf.sections) {
    if (table.header.sh_type != SHT_RELA || (table.header.sh_flags & SHF_ALLOC) == 0) continue;
    for_each_entry<Elf64_Rela>(table, [&](std::uint64_t offset, const Elf64_Rela& relocation) {
      const auto pointer = pointers.find(relocation.r_offset);
      if (pointer == pointers.end()) return;
      if (is_relative(elf.header, relocation)) {
        pointer->second.push_back(
            {offset + offsetof(Elf64_Rela, r_addend), std::uint64_t(relocation.r_addend)});
      } else {
        pointers.erase(pointer);
      }
    });
  }
  return pointers;
}

/// nvcc refers to a fatbin only through its wrapper. Any other fatbin is known to host code, which
/// we do not read.
void link_wrappers(HostFile& file) {
  std::map<std::uint64_t, HostFatbin*> by_address;
  for (HostFatbin& held : file.fatbins) {
    const auto address = address_of(file.elf, offset_in(file.elf.bytes, held.fatbin.bytes));
    if (address && held.section) by_address[*address] = &held;
  }
  for (const auto& [address, words] : wrapper_pointers(file.elf)) {
    const auto held = by_address.find(words.back().target);
    if (held == by_address.end()) continue;
    held->second->movable = true;
    for (const Pointer& word : words) held->second->pointers.push_back(word.offset);
  }
}

/// Under `-flto` the fatbin is text inside the host compiler's compressed bytecode.
bool hides_fatbin_in_bytecode(const ElfFile& elf) {
  return std::ranges::any_of(elf.sections, [](const ElfSection& section) {
    return section.name.starts_with(".gnu.lto_.symtab") &&
           as_text(section.contents).find("__cudaRegister") != std::string_view::npos;
  });
}

}  // namespace

Result<HostFile> read_host_file(ByteView bytes) {
  HostFile file;
  FFMAFIX_TRY(file.elf, read_elf(bytes));
  FFMAFIX_CHECK(find_device_code(file));
  if (file.elf.header.e_type == ET_REL) {
    for (HostFatbin& held : file.fatbins) held.movable = held.section.has_value();
    if (hides_fatbin_in_bytecode(file.elf)) {
      file.loose.push_back({ImageKind::unknown, {bytes.first(0)}});
    }
  } else {
    link_wrappers(file);
  }
  const auto rank = [](const HostFatbin& held) {
    return std::tuple(!held.movable, held.pointers.empty() ? 0 : held.pointers.front(),
                      held.fatbin.bytes.data());
  };
  std::ranges::sort(file.fatbins, {}, rank);
  return file;
}

}  // namespace ffmafix::container
