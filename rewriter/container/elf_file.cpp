#include "rewriter/container/elf_file.hpp"

#include <algorithm>

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

constexpr std::uint64_t kMaxSegments = 256;

Failure damaged_elf(std::string_view what) { return damaged("ELF file", what); }

template <class Entry>
std::optional<std::vector<Entry>> load_all(ByteView bytes, std::uint64_t offset,
                                           std::uint64_t count) {
  if (count != 0 && !slice(bytes, offset, count * sizeof(Entry))) return std::nullopt;
  std::vector<Entry> entries;
  entries.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    entries.push_back(*load<Entry>(bytes, offset + i * sizeof(Entry)));
  }
  return entries;
}

Result<std::vector<Elf64_Shdr>> read_section_headers(ByteView bytes, const Elf64_Ehdr& header) {
  if (header.e_shoff == 0) return {};
  const auto first = load<Elf64_Shdr>(bytes, header.e_shoff);
  if (!first || header.e_shentsize != sizeof(Elf64_Shdr)) {
    return damaged_elf("its section table lies outside the file");
  }
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first->sh_size;
  if (count > kMaxSections) return over_limit("sections", kMaxSections);
  auto headers = load_all<Elf64_Shdr>(bytes, header.e_shoff, count);
  if (!headers) return damaged_elf("its section table lies outside the file");
  return std::move(*headers);
}

Status read_sections(ElfFile& file) {
  FFMAFIX_TRY(const auto headers, read_section_headers(file.bytes, file.header));
  if (headers.empty()) return {};
  std::uint64_t covered = 0;
  for (const Elf64_Shdr& header : headers) {
    const bool empty = header.sh_type == SHT_NULL || header.sh_type == SHT_NOBITS;
    const auto contents = empty ? ByteView() : slice(file.bytes, header.sh_offset, header.sh_size);
    if (!contents) return damaged_elf("a section lies outside the file");
    covered += contents->size();
    if (covered > file.bytes.size()) return damaged_elf("its sections overlap");
    file.sections.push_back({.header = header, .contents = *contents});
  }
  const bool extended = file.header.e_shstrndx == SHN_XINDEX;
  file.names_index = extended ? headers[0].sh_link : file.header.e_shstrndx;
  if (file.names_index >= headers.size()) return damaged_elf("it has no section names");
  const std::string_view names = as_text(file.sections[file.names_index].contents);
  for (ElfSection& section : file.sections) {
    if (section.header.sh_name > names.size()) return damaged_elf("a section has no name");
    section.name = names.substr(section.header.sh_name, kMaxNameLength);
    section.name = section.name.substr(0, section.name.find('\0'));
  }
  return {};
}

Status read_segments(ElfFile& file) {
  const Elf64_Ehdr& header = file.header;
  if (header.e_phnum > kMaxSegments) return over_limit("segments", kMaxSegments);
  auto segments = load_all<Elf64_Phdr>(file.bytes, header.e_phoff, header.e_phnum);
  if (!segments || (header.e_phnum != 0 && header.e_phentsize != sizeof(Elf64_Phdr))) {
    return damaged_elf("its program headers lie outside the file");
  }
  for (const Elf64_Phdr& segment : *segments) {
    if (segment.p_filesz != 0 && !slice(file.bytes, segment.p_offset, segment.p_filesz)) {
      return damaged_elf("a segment lies outside the file");
    }
  }
  file.segments = std::move(*segments);
  return {};
}

/// Relocatable device code gives its uninitialised memory section types of their own.
bool is_stored_in_cubin(const Elf64_Shdr& section) {
  constexpr Elf64_Word kUninitialised[] = {0x70000007, 0x70000009, 0x7000000a, 0x70000015};
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS &&
         std::ranges::count(kUninitialised, section.sh_type) == 0;
}

}  // namespace

Result<ElfFile> read_elf(ByteView bytes) {
  const auto header = load<Elf64_Ehdr>(bytes, 0);
  if (!header) return damaged_elf("it ends inside its header");
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return fail("this is not a 64-bit little-endian ELF file, as CUDA programs are");
  }
  ElfFile file{.bytes = bytes, .header = *header};
  FFMAFIX_CHECK(read_sections(file));
  FFMAFIX_CHECK(read_segments(file));
  return file;
}

std::optional<std::uint64_t> address_of(const ElfFile& file, std::uint64_t offset) {
  for (const Elf64_Phdr& segment : file.segments) {
    if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
      return segment.p_vaddr + (offset - segment.p_offset);
    }
  }
  return std::nullopt;
}

std::optional<ByteView> leading_cubin(ByteView bytes) {
  const auto header = load<Elf64_Ehdr>(bytes, 0);
  if (!header || header->e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const auto sections = read_section_headers(bytes, *header);
  if (!sections || sections->empty()) return std::nullopt;
  std::uint64_t end = header->e_shoff + sections->size() * sizeof(Elf64_Shdr);
  const auto cover = [&](std::uint64_t offset, std::uint64_t size) {
    if (!slice(bytes, offset, size)) return false;
    end = std::max(end, offset + size);
    return true;
  };
  if (!cover(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr))) return std::nullopt;
  for (const Elf64_Shdr& section : *sections) {
    if (is_stored_in_cubin(section) && !cover(section.sh_offset, section.sh_size)) return {};
  }
  return bytes.first(end);
}

}  // namespace ffmafix::container
