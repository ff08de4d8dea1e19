#pragma once

#include <elf.h>

#include <optional>
#include <vector>

#include <tl/expected.hpp>

#include "rewriter/support/bytes.hpp"

// Reads the header tables of a 64-bit ELF file, be it a cubin or a host's. What the entries may
// hold differs between the two, so callers check that, and word the errors.

namespace ffmafix::elf {

inline constexpr std::uint64_t kMaxSections = 1 << 20;

struct SectionTable {
  std::vector<Elf64_Shdr> headers;
  std::uint32_t names_index = 0;  ///< of the section that holds their names; may be out of range
};

enum class TableError { outside_file, too_many_sections };

tl::expected<SectionTable, TableError> read_section_table(ByteView file, const Elf64_Ehdr& header);

/// Nothing if the table lies outside the file, or its entries have the wrong size.
std::optional<std::vector<Elf64_Phdr>> read_segment_table(ByteView file, const Elf64_Ehdr& header);

/// Whether a section has contents in the file.
bool takes_room(const Elf64_Shdr& section);
bool takes_room_in_cubin(const Elf64_Shdr& section);

}  // namespace ffmafix::elf
