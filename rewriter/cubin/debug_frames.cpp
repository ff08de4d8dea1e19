#include <fmt/core.h>

#include "rewriter/cubin/debug_tables.hpp"
#include "rewriter/cubin/dwarf_cursor.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::cubin {
namespace {

/// The operands of call frame instructions 0 to 0x16: a digit is an advance of that many bytes,
/// `n` a LEB128 number, `b` a block with its length, and `?` one that we do not follow.
constexpr std::string_view kOperands[] = {"",   "?",  "1",  "2", "4",  "nn", "n", "n",
                                          "n",  "nn", "",   "",  "nn", "n",  "n", "b",
                                          "nb", "nn", "nn", "n", "nn", "nn", "nb"};
constexpr unsigned kShortAdvance = 1, kShortOffset = 2;
constexpr std::uint64_t kCodeAlignment = 4;

bool has_usual_alignment(ByteView table, std::uint64_t cie_position) {
  DwarfCursor cursor(table, cie_position);
  cursor.skip(cursor.unit().offset_size + 1);
  return cursor.text().empty() && cursor.variable() == kCodeAlignment;
}

/// Patches the advances of one frame description in place.
bool move_steps(Bytes& table, DwarfCursor& cursor, std::uint64_t end, const CodeAddress& start) {
  std::uint32_t location = 0;
  // ptxas steps backwards by wrapping around at 32 bits.
  const auto advance = [&](std::uint64_t steps) {
    const std::uint64_t before = start.new_length(location);
    location += std::uint32_t(steps * kCodeAlignment);
    return std::uint32_t(start.new_length(location) - before) / kCodeAlignment;
  };
  while (cursor.before(end)) {
    const std::uint64_t code = cursor.fixed(1);
    if (code >> 6 == kShortAdvance) {
      const std::uint64_t steps = advance(code & 0x3f);
      if (steps > 0x3f) return false;
      table[cursor.position() - 1] = kShortAdvance << 6 | steps;
    }
    if (code >> 6 == kShortOffset) cursor.variable();
    if (code >> 6 != 0) continue;
    if (code >= std::size(kOperands) || kOperands[code] == "?") return false;
    for (const char operand : kOperands[code]) {
      if (operand == 'n' || operand == 'b') {
        const std::uint64_t value = cursor.variable();
        if (operand == 'b') cursor.skip(value);
        continue;
      }
      const unsigned size = operand - '0';
      const std::uint64_t position = cursor.position();
      const std::uint64_t steps = cursor.fixed(size);
      const std::uint64_t wrap = steps & 0xc0000000;
      if (!store_fixed(table, position, size, advance(steps) | wrap)) return false;
    }
  }
  return !cursor.failed();
}

}  // namespace

Failure unreadable_debug_table(const Section& table) {
  return fail(
      fmt::format("the debug table {} is damaged or has a form that is not known", table.name),
      "compile without -G and -lineinfo, and " + remedy_for_unknown("file"));
}

Status move_frames(Section& frames, const AddressFields& addresses) {
  if (addresses.empty()) return {};
  // Each entry of ptxas's has the same common part, so the first speaks for all.
  if (!has_usual_alignment(frames.data, 0)) return unreadable_debug_table(frames);
  for (std::uint64_t position = 0; position < frames.data.size();) {
    DwarfCursor cursor(frames.data, position);
    const auto [end, offset_size] = cursor.unit();
    if (cursor.failed()) return unreadable_debug_table(frames);
    position = end;
    const auto start = addresses.find(cursor.position() + offset_size);
    if (start == addresses.end()) continue;
    cursor.skip(offset_size + 8);
    const std::uint64_t range_position = cursor.position();
    if (!store_fixed(frames.data, range_position, 8, start->second.new_length(cursor.fixed(8))) ||
        !move_steps(frames.data, cursor, end, start->second)) {
      return unreadable_debug_table(frames);
    }
  }
  return {};
}

Status move_register_ranges(Section& ranges,
                            const std::function<const OffsetMap*(std::string_view)>& map_of) {
  DwarfCursor cursor(ranges.data);
  while (cursor.before(ranges.data.size())) {
    const OffsetMap* map = map_of(cursor.text());
    for (std::uint64_t count = cursor.fixed(4); count > 0 && !cursor.failed(); --count) {
      cursor.skip(4);
      cursor.text();
      cursor.skip(4);
      for (int ends = 0; ends < 2; ++ends) {
        const std::uint64_t position = cursor.position();
        const std::uint64_t offset = cursor.fixed(4);
        if (map != nullptr) store_fixed(ranges.data, position, 4, map->boundary(offset));
      }
    }
  }
  if (cursor.failed()) return unreadable_debug_table(ranges);
  return {};
}

}  // namespace ffmafix::cubin
