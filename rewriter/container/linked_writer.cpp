// A linked file cannot make room in its middle, since host code is full of addresses. Its fatbins
// move behind everything else instead. `strip` lays a file out again from its sections, so both
// the new place and the old one get a section header, and the program headers stay where they are.

#include <algorithm>
#include <map>

#include "rewriter/container/host_writer.hpp"
#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

/// PT_GNU_PROPERTY, which glibc 2.28 does not name.
constexpr Elf64_Word kPropertySegment = 0x6474e553;

/// The largest page of the supported hosts. What follows the new data moves by a multiple of it.
constexpr std::uint64_t kPageSize = 1 << 16;
constexpr std::uint64_t kMaxStoredZeros = 256 * kMebibyte;
constexpr std::string_view kVacatedName = ".nv_fatbin_vacated";

bool is_load(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; }

Failure no_room(std::string_view why) {
  return fail("the rewritten code needs more room, and " + std::string(why),
              "start the unchanged program with `ffmafix run`");
}

/// Where the new sections go.
struct Placement {
  std::uint64_t insertion;  ///< the end of what the original loads, in the file
  std::uint64_t offset;     ///< of the first new byte in the new file
  std::uint64_t address;
  std::vector<Elf64_Phdr> segments;
  std::size_t grown_segment;  ///< ends at the first new byte so far
};

/// The entry that a new segment may take. Notes stay in the file as sections, and loaders look
/// for the one note that they need through PT_GNU_PROPERTY.
std::optional<std::size_t> spare_segment(const std::vector<Elf64_Phdr>& segments) {
  const auto property = std::ranges::find(segments, kPropertySegment, &Elf64_Phdr::p_type);
  std::optional<std::size_t> spare;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (segments[i].p_type != PT_NOTE) continue;
    spare = i;
    if (property != segments.end() && property->p_offset == segments[i].p_offset) break;
  }
  return spare;
}

std::size_t last_load(const std::vector<Elf64_Phdr>& segments) {
  return segments.rend() - std::find_if(segments.rbegin(), segments.rend(), is_load) - 1;
}

Placement in_new_segment(std::vector<Elf64_Phdr> segments, std::size_t spare,
                         std::uint64_t insertion) {
  segments.erase(segments.begin() + spare);
  const std::size_t index = last_load(segments) + 1;
  const Elf64_Phdr& last = segments[index - 1];
  const std::uint64_t alignment = std::max(last.p_align, kFatbinAlignment);
  const std::uint64_t offset = align_up(insertion, kFatbinAlignment);
  const std::uint64_t address =
      align_up(last.p_vaddr + last.p_memsz, std::max(alignment, kPageSize)) + offset % alignment;
  segments.insert(segments.begin() + index,
                  Elf64_Phdr{PT_LOAD, PF_R, offset, address, address, 0, 0, alignment});
  return {insertion, offset, address, std::move(segments), index};
}

/// Without a spare entry the last segment grows, and the file has to store its zeroed variables.
Result<Placement> in_last_segment(std::vector<Elf64_Phdr> segments, std::uint64_t insertion) {
  const std::size_t index = last_load(segments);
  Elf64_Phdr& last = segments[index];
  if (last.p_offset + last.p_filesz != insertion ||
      last.p_memsz - last.p_filesz > kMaxStoredZeros) {
    return no_room("the file has no program header to spare");
  }
  const std::uint64_t address = align_up(last.p_vaddr + last.p_memsz, kFatbinAlignment);
  last.p_filesz = last.p_memsz = address - last.p_vaddr;
  return Placement{insertion, last.p_offset + last.p_filesz, address, std::move(segments), index};
}

Result<Placement> place(const ElfFile& elf) {
  std::uint64_t insertion = 0;
  for (const Elf64_Phdr& segment : elf.segments) {
    if (segment.p_filesz != 0) insertion = std::max(insertion, segment.p_offset + segment.p_filesz);
  }
  if (insertion < elf.header.e_phoff + elf.segments.size() * sizeof(Elf64_Phdr)) {
    return no_room("the file's program headers are not loaded");
  }
  const auto spare = spare_segment(elf.segments);
  return spare ? in_new_segment(elf.segments, *spare, insertion)
               : in_last_segment(elf.segments, insertion);
}

struct NewSection {
  std::uint32_t old_index;
  std::uint64_t start, size;  ///< within the new data
};

struct NewData {
  Rope bytes;
  std::vector<NewSection> sections;
};

/// Writes each movable fatbin to the new data, erases the old one and repoints its wrappers.
Result<NewData> move_fatbins(const HostFile& file, const Edits& edits, std::uint64_t address,
                             std::vector<Splice>& splices) {
  std::map<std::uint32_t, std::vector<const HostFatbin*>> by_section;
  for (const HostFatbin& held : file.fatbins) {
    if (held.movable) by_section[*held.section].push_back(&held);
  }
  NewData data;
  for (const auto& [index, fatbins] : by_section) {
    const std::uint64_t start = data.bytes.size();
    for (const HostFatbin* held : fatbins) {
      const ByteView old = held->fatbin.bytes;
      splices.push_back({offset_in(file.elf.bytes, old), old.size(), Rope::of_zeros(old.size())});
      for (const std::uint64_t pointer : held->pointers) {
        splices.push_back(overwrite(pointer, address + data.bytes.size()));
      }
      FFMAFIX_TRY(Rope written, write_fatbin(held->fatbin, edits));
      data.bytes.append_rope(std::move(written));
      data.bytes.append_zeros(align_up(data.bytes.size(), kFatbinAlignment) - data.bytes.size());
    }
    data.sections.push_back({index, start, data.bytes.size() - start});
  }
  return data;
}

/// The old section headers, for a file in which `shift` bytes were inserted.
std::vector<Elf64_Shdr> shifted_sections(const ElfFile& elf, const Placement& placement,
                                         std::uint64_t shift) {
  const Elf64_Phdr& grown = placement.segments[placement.grown_segment];
  std::vector<Elf64_Shdr> headers;
  for (const ElfSection& section : elf.sections) {
    Elf64_Shdr header = section.header;
    const bool loaded = (header.sh_flags & SHF_ALLOC) != 0;
    if (!loaded && header.sh_offset >= placement.insertion) header.sh_offset += shift;
    const bool now_stored = loaded && header.sh_type == SHT_NOBITS &&
                            (header.sh_flags & SHF_TLS) == 0 && header.sh_addr >= grown.p_vaddr;
    if (now_stored) {
      header.sh_type = SHT_PROGBITS;
      header.sh_offset = grown.p_offset + (header.sh_addr - grown.p_vaddr);
    }
    headers.push_back(header);
  }
  return headers;
}

/// The longer list of section names and the longer section table, for the end of the file.
Rope new_tables(const ElfFile& elf, const std::vector<Elf64_Shdr>& sections, std::uint64_t offset,
                Elf64_Ehdr& header) {
  Rope tail;
  tail.append_view(elf.sections[elf.names_index].contents);
  tail.append_view(as_bytes(kVacatedName));
  tail.append_zeros(1);
  const std::uint64_t names_size = tail.size();
  header.e_shoff = align_up(offset + names_size, alignof(Elf64_Shdr));
  header.e_shnum = sections.size();
  tail.append_zeros(header.e_shoff - (offset + names_size));
  for (std::size_t i = 0; i < sections.size(); ++i) {
    Elf64_Shdr section = sections[i];
    if (i == elf.names_index) {
      section.sh_offset = offset;
      section.sh_size = names_size;
    }
    tail.append_value(section);
  }
  return tail;
}

}  // namespace

Result<std::vector<Splice>> move_to_new_sections(const HostFile& file, const Edits& edits) {
  const ElfFile& elf = file.elf;
  FFMAFIX_TRY(Placement placement, place(elf));
  std::vector<Splice> splices;
  FFMAFIX_TRY(NewData data, move_fatbins(file, edits, placement.address, splices));
  Elf64_Phdr& grown = placement.segments[placement.grown_segment];
  grown.p_filesz += data.bytes.size();
  grown.p_memsz += data.bytes.size();

  Rope inserted = Rope::of_zeros(placement.offset - placement.insertion);
  inserted.append_rope(std::move(data.bytes));
  inserted.append_zeros(align_up(inserted.size(), kPageSize) - inserted.size());
  const std::uint64_t shift = inserted.size();

  std::vector<Elf64_Shdr> sections = shifted_sections(elf, placement, shift);
  for (const NewSection& added : data.sections) {
    Elf64_Shdr section = sections[added.old_index];
    section.sh_addr = placement.address + added.start;
    section.sh_offset = placement.offset + added.start;
    section.sh_size = added.size;
    section.sh_addralign = kFatbinAlignment;
    sections[added.old_index].sh_name = elf.sections[elf.names_index].contents.size();
    sections.push_back(section);
  }
  if (sections.size() >= SHN_LORESERVE) return no_room("the file's section table is full");

  Elf64_Ehdr header = elf.header;
  Rope tail = new_tables(elf, sections, elf.bytes.size() + shift, header);
  if (placement.insertion == elf.bytes.size()) {
    inserted.append_rope(std::move(tail));
  } else {
    splices.push_back({elf.bytes.size(), 0, std::move(tail)});
  }
  splices.push_back({placement.insertion, 0, std::move(inserted)});
  splices.push_back(overwrite(0, header));
  for (std::size_t i = 0; i < placement.segments.size(); ++i) {
    splices.push_back(overwrite(header.e_phoff + i * sizeof(Elf64_Phdr), placement.segments[i]));
  }
  return splices;
}

}  // namespace ffmafix::container
