#include "rewriter/container/elf_file.hpp"

#include <algorithm>

#include "rewriter/container/limits.hpp"
#include "rewriter/support/elf_tables.hpp"

namespace ffmafix::container {
namespace {

constexpr std::uint64_t kMaxSegments = 256;

Failure damaged_elf(std::string_view what) { return damaged("ELF file", what); }

Result<elf::SectionTable> read_section_headers(ByteView bytes, const Elf64_Ehdr& header) {
  if (header.e_shoff == 0) return {};
  auto table = elf::read_section_table(bytes, header);
  if (table) return std::move(*table);
  if (table.error() == elf::TableError::too_many_sections) {
    return over_limit("sections", elf::kMaxSections);
  }
  return damaged_elf("its section table lies outside the file");
}

Status read_sections(ElfFile& file) {
  FFMAFIX_TRY(const elf::SectionTable table, read_section_headers(file.bytes, file.header));
  const std::vector<Elf64_Shdr>& headers = table.headers;
  if (headers.empty()) return {};
  std::uint64_t covered = 0;
  for (const Elf64_Shdr& header : headers) {
    const auto contents =
        elf::takes_room(header) ? slice(file.bytes, header.sh_offset, header.sh_size) : ByteView();
    if (!contents) return damaged_elf("a section lies outside the file");
    covered += contents->size();
    if (covered > file.bytes.size()) return damaged_elf("its sections overlap");
    file.sections.push_back({.header = header, .contents = *contents});
  }
  file.names_index = table.names_index;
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
  auto segments = elf::read_segment_table(file.bytes, header);
  if (!segments) return damaged_elf("its program headers lie outside the file");
  for (const Elf64_Phdr& segment : *segments) {
    if (segment.p_filesz != 0 && !slice(file.bytes, segment.p_offset, segment.p_filesz)) {
      return damaged_elf("a segment lies outside the file");
    }
  }
  file.segments = std::move(*segments);
  return {};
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
  const auto table = read_section_headers(bytes, *header);
  if (!table || table->headers.empty()) return std::nullopt;
  std::uint64_t end = header->e_shoff + table->headers.size() * sizeof(Elf64_Shdr);
  const auto cover = [&](std::uint64_t offset, std::uint64_t size) {
    if (!slice(bytes, offset, size)) return false;
    end = std::max(end, offset + size);
    return true;
  };
  if (!cover(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr))) return std::nullopt;
  for (const Elf64_Shdr& section : table->headers) {
    if (elf::takes_room_in_cubin(section) && !cover(section.sh_offset, section.sh_size)) return {};
  }
  return bytes.first(end);
}

}  // namespace ffmafix::container
