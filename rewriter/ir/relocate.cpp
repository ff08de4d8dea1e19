#include "rewriter/ir/relocate.hpp"

#include <fmt/core.h>

#include "rewriter/cubin/debug_tables.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::ir {
namespace {

using cubin::OffsetMap;
using cubin::Relocation;
using cubin::Section;

/// Where a relocation keeps a value in place.
enum class Slot {
  data64,      // eight bytes of data
  data32,      // four bytes of data
  low_half,    // an instruction's immediate: the low half of an address
  other_bits,  // a field that never holds an offset into a function
  marker,      // nowhere: it only tells the linker or loader what it may clear
};

struct TypeRow {
  std::uint32_t first, last;
  Slot slot;
};

/// The names follow `R_CUDA_`. Types for older architectures, and those that replace a whole
/// instruction, have no row.
constexpr TypeRow kTypes[] = {
    {0x01, 0x01, Slot::data32},      // 32
    {0x02, 0x02, Slot::data64},      // 64
    {0x03, 0x03, Slot::data32},      // G32
    {0x04, 0x04, Slot::data64},      // G64
    {0x22, 0x23, Slot::other_bits},  // FUNC_DESC_32, FUNC_DESC_64
    {0x37, 0x37, Slot::other_bits},  // ABS32_32
    {0x38, 0x38, Slot::low_half},    // ABS32_LO_32
    {0x39, 0x3c, Slot::other_bits},  // ABS32_HI_32, ABS47_34, ABS16_32, ABS24_32
    {0x3d, 0x3f, Slot::other_bits},  // FUNC_DESC32_32 and its halves
    {0x40, 0x42, Slot::other_bits},  // CONST_FIELD19_40, BINDLESSOFF14_40, CONST_FIELD21_38
    {0x44, 0x45, Slot::marker},      // YIELD_OPCODE9_0, YIELD_CLEAR_PRED4_87
    {0x48, 0x49, Slot::marker},      // UNUSED_CLEAR32, UNUSED_CLEAR64
    {0x4a, 0x4b, Slot::other_bits},  // ABS24_40, ABS55_16_34
    {0x4c, 0x64, Slot::other_bits},  // single bytes of a pointer, ABS20_44
    {0x66, 0x66, Slot::data64},      // UNIFIED
    {0x67, 0x71, Slot::other_bits},  // parts of a UNIFIED
    {0x72, 0x73, Slot::other_bits},  // ABS56_16_34, CONST_FIELD22_37
};

Result<Slot> slot_of(const Relocation& relocation, const Section& table) {
  for (const TypeRow& row : kTypes) {
    if (relocation.type >= row.first && relocation.type <= row.last) return row.slot;
  }
  return fail(fmt::format("relocation type {:#x} in {} is not known", relocation.type, table.name),
              remedy_for_unknown("relocation"));
}

/// The bytes of `section` that hold the value; none for a slot that is not read.
Result<std::span<std::uint8_t>> value_in_place(Section& section, std::uint64_t offset, Slot slot) {
  const unsigned size = slot == Slot::data64                             ? 8
                        : slot == Slot::data32 || slot == Slot::low_half ? 4
                                                                         : 0;
  if (slot == Slot::low_half) offset += isa::kWide.first / 8;
  if (!slice(section.data, offset, size))
    return cubin::damaged("a relocation lies outside its section");
  return std::span(section.data).subspan(offset, size);
}

class Relocator {
 public:
  Relocator(Module& module, const NewCode& code) : module_(module), code_(code) {}

  Status run() {
    FFMAFIX_CHECK(for_each_relocation(
        [&](Section& table, Relocation& relocation) { return move_with_code(table, relocation); }));
    FFMAFIX_CHECK(move_debug_tables());
    if (moved_lines_.empty()) return {};
    return for_each_relocation([&](Section& table, Relocation& relocation) {
      move_with_lines(table, relocation);
      return Status{};
    });
  }

 private:
  template <class Visit>
  Status for_each_relocation(Visit visit) {
    for (Section& table : module_.file.sections) {
      if (!cubin::is_relocation_table(table)) continue;
      FFMAFIX_TRY(auto relocations, cubin::read_relocations(table));
      for (std::size_t i = 0; i < relocations.size(); ++i) {
        if (relocations[i].symbol >= module_.symbols.size() ||
            table.header.sh_info >= module_.file.sections.size()) {
          return cubin::damaged(table.name + " names a symbol or section that does not exist");
        }
        FFMAFIX_CHECK(visit(table, relocations[i]));
        cubin::store_relocation(table, i, relocations[i]);
      }
    }
    return {};
  }

  const OffsetMap* map_of(std::uint32_t section) const {
    const auto found = code_.find(section);
    return found == code_.end() ? nullptr : &found->second.map;
  }

  Status move_with_code(const Section& table, Relocation& relocation) {
    const std::uint32_t host = table.header.sh_info;
    const cubin::Symbol& symbol = module_.symbols[relocation.symbol];
    const OffsetMap* host_map = map_of(host);
    const OffsetMap* target_map = map_of(symbol.section);
    if (host_map == nullptr && target_map == nullptr) return {};
    FFMAFIX_TRY(const Slot slot, slot_of(relocation, table));
    if (host_map != nullptr) {
      const auto entry = host_map->at(relocation.offset);
      if (!entry) return cubin::damaged(table.name + " names no instruction");
      relocation.offset = entry->operand;
    }
    if (target_map == nullptr || slot == Slot::marker) return {};

    FFMAFIX_TRY(const auto field,
                value_in_place(module_.file.sections[host], relocation.offset, slot));
    std::uint64_t in_place = 0;
    std::copy(field.begin(), field.end(), reinterpret_cast<std::uint8_t*>(&in_place));
    const std::uint64_t addend = relocation.addend.value_or(in_place);
    const std::uint64_t moved = cubin::CodeAddress{target_map, symbol.value}.new_length(addend);
    addresses_[host][relocation.offset] = {target_map, symbol.value + addend};
    if (relocation.addend) relocation.addend = moved;
    if (in_place == addend) {
      std::copy_n(reinterpret_cast<const std::uint8_t*>(&moved), field.size(), field.begin());
    }
    return {};
  }

  Status move_debug_tables() {
    std::map<std::string_view, const OffsetMap*> by_name;
    for (const auto& [index, emitted] : code_) {
      by_name[cubin::function_name(module_.file.sections[index])] = &emitted.map;
    }
    auto& sections = module_.file.sections;
    for (std::uint32_t i = 0; i < sections.size(); ++i) {
      Section& section = sections[i];
      if (section.name == ".debug_frame") {
        FFMAFIX_CHECK(cubin::move_frames(section, addresses_[i]));
      } else if (section.name == ".debug_line" || section.name == ".nv_debug_line_sass") {
        FFMAFIX_TRY(moved_lines_[i], cubin::move_lines(section, addresses_[i]));
      } else if (section.name == ".nv_debug_info_reg_sass") {
        FFMAFIX_CHECK(cubin::move_register_ranges(section, [&](std::string_view name) {
          return by_name.contains(name) ? by_name.at(name) : nullptr;
        }));
      }
    }
    const auto lines = cubin::find_section(module_.file, ".debug_line");
    const auto info = cubin::find_section(module_.file, ".debug_info");
    const auto abbreviations = cubin::find_section(module_.file, ".debug_abbrev");
    if (!lines || !info || !abbreviations) return {};
    return cubin::move_line_references(sections[*info], sections[*abbreviations],
                                       moved_lines_[*lines]);
  }

  void move_with_lines(const Section& table, Relocation& relocation) const {
    if (const auto host = moved_lines_.find(table.header.sh_info); host != moved_lines_.end()) {
      relocation.offset = cubin::moved_position(host->second, relocation.offset);
    }
    const auto target = moved_lines_.find(module_.symbols[relocation.symbol].section);
    if (target != moved_lines_.end() && relocation.addend) {
      relocation.addend = cubin::moved_position(target->second, *relocation.addend);
    }
  }

  Module& module_;
  const NewCode& code_;
  std::map<std::uint32_t, cubin::AddressFields> addresses_;     // by the section that holds them
  std::map<std::uint32_t, cubin::MovedPositions> moved_lines_;  // by line table
};

}  // namespace

Status relocate(Module& module, const NewCode& code) { return Relocator(module, code).run(); }

}  // namespace ffmafix::ir
