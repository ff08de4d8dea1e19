#include "rewriter/cubin/debug_tables.hpp"
#include "rewriter/cubin/dwarf_cursor.hpp"

namespace ffmafix::cubin {
namespace {

enum : std::uint8_t { kExtended = 0, kAdvancePc = 2, kConstAddPc = 8, kFixedAdvancePc = 9 };
enum : std::uint8_t { kEndSequence = 1, kSetAddress = 2 };

struct LineHeader {
  std::uint64_t line_range = 0, opcode_base = 0;
  std::uint64_t operand_counts = 0;  // position of the count for opcode 1
  std::uint64_t program = 0;
};

std::optional<LineHeader> read_line_header(DwarfCursor& cursor, const DwarfCursor::Unit& unit) {
  const std::uint64_t version = cursor.fixed(2);
  const std::uint64_t length = cursor.fixed(unit.offset_size);
  LineHeader header{.program = cursor.position() + length};
  const std::uint64_t instruction_unit = cursor.fixed(1);
  cursor.skip(version == 4 ? 3 : 2);
  header.line_range = cursor.fixed(1);
  header.opcode_base = cursor.fixed(1);
  header.operand_counts = cursor.position();
  const bool known = version >= 2 && version <= 4 && instruction_unit == 1 &&
                     header.line_range != 0 && header.opcode_base > kFixedAdvancePc;
  if (cursor.failed() || !known || length > unit.end || header.program > unit.end ||
      header.program + 1 < header.operand_counts + header.opcode_base) {
    return std::nullopt;
  }
  return header;
}

/// Copies line programs, and re-encodes each step whose length has changed.
class LineRewriter {
 public:
  LineRewriter(ByteView table, const AddressFields& addresses)
      : table_(table), addresses_(addresses), cursor_(table) {}

  bool copy_units() {
    while (cursor_.before(table_.size())) {
      if (!copy_unit()) return false;
    }
    return !cursor_.failed();
  }

  Bytes output;
  MovedPositions moved;

 private:
  bool copy_unit() {
    const std::uint64_t start = cursor_.position();
    moved[start] = output.size();
    const DwarfCursor::Unit unit = cursor_.unit();
    const std::uint64_t body = output.size() + cursor_.position() - start;
    const auto header = read_line_header(cursor_, unit);
    if (!header) return false;
    cursor_ = DwarfCursor(table_, header->program);
    copy_from(start);
    while (cursor_.before(unit.end)) copy_instruction(*header);
    return cursor_.position() == unit.end &&
           store_fixed(output, body - unit.offset_size, unit.offset_size, output.size() - body);
  }

  void copy_instruction(const LineHeader& header) {
    const std::uint64_t start = cursor_.position();
    const std::uint64_t opcode = cursor_.fixed(1);
    std::uint64_t step = 0;
    if (opcode >= header.opcode_base) {
      step = (opcode - header.opcode_base) / header.line_range;
    } else if (opcode == kExtended) {
      read_extended(start);
    } else if (opcode == kAdvancePc) {
      step = cursor_.variable();
    } else if (opcode == kConstAddPc) {
      step = (255 - header.opcode_base) / header.line_range;
    } else if (opcode == kFixedAdvancePc) {
      step = cursor_.fixed(2);
    } else {
      for (unsigned n = table_[header.operand_counts + opcode - 1]; n > 0; --n) cursor_.variable();
    }
    const std::uint64_t new_step = address_ ? address_->new_length(step) : step;
    if (address_) address_->old_offset += step;
    if (new_step == step) return copy_from(start);
    output.push_back(kAdvancePc);
    append_variable(new_step);
    if (opcode >= header.opcode_base) output.push_back(opcode - step * header.line_range);
  }

  void read_extended(std::uint64_t start) {
    const std::uint64_t length = cursor_.variable();
    const std::uint64_t operand = cursor_.position() + 1;
    const std::uint8_t code = load<std::uint8_t>(table_, cursor_.position()).value_or(0);
    cursor_.skip(length);
    moved[start] = output.size();
    if (code != kSetAddress && code != kEndSequence) return;
    const auto found = addresses_.find(operand);
    address_.reset();
    if (code == kSetAddress && found != addresses_.end()) address_ = found->second;
  }

  void copy_from(std::uint64_t start) {
    append_bytes(output, table_.subspan(start, cursor_.position() - start));
  }

  void append_variable(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) output.push_back(0x80 | (value & 0x7f));
    output.push_back(value);
  }

  ByteView table_;
  const AddressFields& addresses_;
  DwarfCursor cursor_;
  std::optional<CodeAddress> address_;  // while the sequence describes rewritten code
};

/// Skips a value of one of the forms that a compilation unit's attributes have.
bool skip_value(DwarfCursor& cursor, std::uint64_t form, unsigned offset_size) {
  switch (form) {
    case 0x0b:
    case 0x0c: cursor.skip(1); return true;
    case 0x05: cursor.skip(2); return true;
    case 0x06: cursor.skip(4); return true;
    case 0x01:
    case 0x07: cursor.skip(8); return true;
    case 0x08: cursor.text(); return true;
    case 0x0d:
    case 0x0f: cursor.variable(); return true;
    case 0x0e:
    case 0x17: cursor.skip(offset_size); return true;
    case 0x19: return true;
    default: return false;
  }
}

/// Leaves `abbreviations` at the first attribute of the entry `code`.
void find_abbreviation(DwarfCursor& abbreviations, std::uint64_t code) {
  while (!abbreviations.failed()) {
    const bool found = abbreviations.variable() == code;
    abbreviations.variable();
    abbreviations.skip(1);
    if (found) return;
    for (std::uint64_t name = 1; name != 0;) {
      name = abbreviations.variable();
      abbreviations.variable();
    }
  }
}

}  // namespace

std::uint64_t moved_position(const MovedPositions& moved, std::uint64_t position) {
  const auto after = moved.upper_bound(position);
  if (after == moved.begin()) return position;
  return std::prev(after)->second + (position - std::prev(after)->first);
}

Result<MovedPositions> move_lines(Section& lines, const AddressFields& addresses) {
  if (addresses.empty()) return MovedPositions{};
  LineRewriter rewriter(lines.data, addresses);
  if (!rewriter.copy_units()) return unreadable_debug_table(lines);
  lines.data = std::move(rewriter.output);
  return std::move(rewriter.moved);
}

Status move_line_references(Section& info, const Section& abbreviations,
                            const MovedPositions& moved) {
  constexpr std::uint64_t kStatementList = 0x10;
  for (std::uint64_t position = 0; position < info.data.size();) {
    DwarfCursor cursor(info.data, position);
    const auto [end, offset_size] = cursor.unit();
    position = end;
    const std::uint64_t version = cursor.fixed(2);
    DwarfCursor layout(abbreviations.data, cursor.fixed(offset_size));
    cursor.skip(1);
    find_abbreviation(layout, cursor.variable());
    std::uint64_t name = layout.variable();
    for (; name != 0 && name != kStatementList; name = layout.variable()) {
      if (!skip_value(cursor, layout.variable(), offset_size)) return unreadable_debug_table(info);
    }
    if (cursor.failed() || layout.failed() || version > 4) return unreadable_debug_table(info);
    if (name == 0) continue;
    const std::uint64_t field = cursor.position();
    store_fixed(info.data, field, offset_size, moved_position(moved, cursor.fixed(offset_size)));
  }
  return {};
}

}  // namespace ffmafix::cubin
