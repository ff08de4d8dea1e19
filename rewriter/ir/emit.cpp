#include "rewriter/ir/emit.hpp"

#include <algorithm>

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"

namespace ffmafix::ir {
namespace {

using isa::kWordBytes;

constexpr std::uint32_t kSectionAlignment = 128;

/// Offsets by label.
struct Layout {
  std::vector<std::uint32_t> offsets;
  std::uint32_t start = 0, end = 0;

  std::uint32_t operator[](Label label) const { return offsets[unsigned(label)]; }
};

Layout lay_out(const Function& function, std::uint32_t start) {
  Layout layout{std::vector<std::uint32_t>(function.next_label), start, start};
  for (const Block& block : function.blocks) {
    layout.offsets[unsigned(block.label)] = layout.end;
    layout.end += block.instructions.size() * kWordBytes;
  }
  return layout;
}

Layout choose_layout(const Function& function) {
  Layout plain = lay_out(function, 0);
  const auto stays = [&](const auto& pin) { return plain[pin.second] == pin.first; };
  if (std::ranges::all_of(function.pinned, stays)) return plain;
  return lay_out(function, function.pinned.rbegin()->first + kWordBytes);
}

isa::Word resolve(const Instruction& instruction, isa::Arch arch, std::uint32_t pc,
                  const Layout& layout) {
  if (isa::is_section_relative(instruction.flow)) {
    return isa::with_relative_target(arch, instruction.word, pc, 0);
  }
  if (!instruction.target) return instruction.word;
  const std::uint32_t target = layout[*instruction.target];
  if (instruction.flow == isa::Flow::next) return isa::kWide.set(instruction.word, target);
  return isa::with_relative_target(arch, instruction.word, pc, target);
}

void write_landing_area(const Function& function, const Layout& layout, Bytes& bytes) {
  const auto branch = [&](std::uint32_t pc, std::uint32_t target) {
    const isa::Word word = isa::with_stall(isa::branch(), isa::kBranchStall, isa::Pipe::branch);
    store(bytes, pc, isa::with_relative_target(function.arch, word, pc, target));
  };
  branch(0, layout.start);
  for (const auto& [offset, label] : function.pinned) branch(offset, layout[label]);
}

cubin::OffsetMap map_offsets(const Function& function, const Layout& layout, std::uint32_t size) {
  std::vector<cubin::OffsetMap::Entry> entries(function.original_instructions);
  std::vector<bool> is_deleted(entries.size(), true);
  std::uint32_t pc = layout.start;
  std::uint32_t unclaimed = pc;  // inserted code belongs to the original instruction after it
  for (const Block& block : function.blocks) {
    if (unsigned(block.label) < function.original_instructions) unclaimed = pc;
    for (const Instruction& instruction : block.instructions) {
      if (instruction.relocated_as) entries[unsigned(*instruction.relocated_as)].operand = pc;
      if (instruction.origin) {
        is_deleted[unsigned(*instruction.origin)] = false;
        entries[unsigned(*instruction.origin)].instruction = pc;
        entries[unsigned(*instruction.origin)].start = std::exchange(unclaimed, pc + kWordBytes);
      }
      pc += kWordBytes;
    }
  }
  // The place of a deleted instruction is where the code of the next one starts.
  std::uint32_t next = layout.end;
  for (std::size_t i = entries.size(); i-- > 0;) {
    if (is_deleted[i]) entries[i] = {next, next, next};
    next = entries[i].start;
  }
  return {std::move(entries), size};
}

}  // namespace

EmittedCode emit(const Function& function) {
  const Layout layout = choose_layout(function);
  const bool grew = layout.end != function.original_instructions * kWordBytes;
  Bytes bytes(grew ? align_up(layout.end, kSectionAlignment) : layout.end);
  const auto pad = [&](std::size_t from, std::size_t to) {
    for (std::size_t pc = from; pc < to; pc += kWordBytes) store(bytes, pc, isa::nop());
  };
  pad(0, layout.start);
  pad(layout.end, bytes.size());
  if (layout.start != 0) write_landing_area(function, layout, bytes);

  std::uint32_t pc = layout.start;
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      store(bytes, pc, resolve(instruction, function.arch, pc, layout));
      pc += kWordBytes;
    }
  }
  cubin::OffsetMap map = map_offsets(function, layout, bytes.size());
  // A kernel that sets its own count names registers above the one that it is launched with.
  const unsigned registers =
      sets_register_count(function) ? 0 : register_extent(function) + kReservedRegisters;
  return {std::move(bytes), std::move(map), registers, function.resources.added_stack};
}

}  // namespace ffmafix::ir
