#include "rewriter/analysis/footprint.hpp"

namespace ffmafix::analysis {
namespace {

/// LDS and STS keep their operands where LDL and STL do.
std::optional<isa::LocalAccess> decode_shared_access(isa::Word word) {
  constexpr unsigned kStoreShared = 0x388, kLoadShared = 0x984;
  const auto opcode = isa::kOpcode.get(word);
  if (opcode != kStoreShared && opcode != kLoadShared) return std::nullopt;
  static const auto store = isa::kOpcode.get(isa::store_to_stack(0, isa::Reg::zero));
  static const auto load = isa::kOpcode.get(isa::load_from_stack(isa::Reg::zero, 0));
  return isa::decode_local_access(isa::kOpcode.set(word, opcode == kStoreShared ? store : load));
}

Footprint footprint_of(const ir::Block& block) {
  Footprint footprint;
  for (const ir::Instruction& instruction : block.instructions) {
    footprint.read |= instruction.effects.reads;
    footprint.written |= instruction.effects.writes;
    footprint.approximates |= instruction.effects.opcode == isa::Opcode::mufu;
    const auto access = slot_access_of(instruction);
    if (!access) continue;
    if (!access->is_shared) footprint.reloaded |= instruction.effects.writes;
    for (unsigned i = 0; access->is_store && i < access->words; ++i)
      footprint.stored.insert(access->slot(i));
  }
  return footprint;
}

}  // namespace

std::optional<SlotAccess> slot_access_of(const ir::Instruction& instruction) {
  if (instruction.effects.unit != isa::Unit::variable) return std::nullopt;
  if (const auto access = isa::decode_local_access(instruction.word)) {
    if (access->base != isa::Reg::stack_pointer || access->words == 0) return std::nullopt;
    return SlotAccess{*access, false};
  }
  const auto access = decode_shared_access(instruction.word);
  if (!access || access->words != 1) return std::nullopt;
  return SlotAccess{*access, true};
}

Footprints::Footprints(const ir::Function& function, const std::vector<ir::Edges>& graph)
    : function_(function), graph_(graph) {
  blocks_.reserve(function.blocks.size());
  for (const ir::Block& block : function.blocks)
    read_anywhere_ |= blocks_.emplace_back(footprint_of(block)).read;
}

Footprint Footprints::of_loop(ir::BlockIndex header, const ir::BlockList& latches) const {
  return gather(latches, &ir::Edges::predecessors, header);
}

const Footprint& Footprints::of_callee(ir::BlockIndex caller) {
  static const isa::RegisterSet scratch =
      isa::RegisterSet::general_below(16) -
      isa::RegisterSet::of(isa::Reg::stack_pointer, isa::Reg{2});
  static const Footprint unknown{.read = scratch, .written = scratch, .approximates = true};
  if (function_.blocks[caller].instructions.back().flow != isa::Flow::call) return unknown;
  const ir::BlockList& entry = graph_[caller].callees;
  const auto [known, is_new] = routines_.try_emplace(entry.front());
  if (is_new) known->second = gather(entry, &ir::Edges::successors, std::nullopt);
  return known->second;
}

Footprint Footprints::gather(ir::BlockList pending, ir::BlockList ir::Edges::*edges,
                             std::optional<ir::BlockIndex> stop) const {
  Footprint all;
  std::vector<bool> seen(graph_.size());
  while (!pending.empty()) {
    const ir::BlockIndex index = pending.back();
    pending.pop_back();
    if (seen[index]) continue;
    seen[index] = true;
    const Footprint& own = blocks_[index];
    all.read |= own.read;
    all.written |= own.written;
    all.reloaded |= own.reloaded;
    all.stored.insert(own.stored.begin(), own.stored.end());
    all.approximates |= own.approximates;
    if (index != stop)
      pending.insert(pending.end(), (graph_[index].*edges).begin(), (graph_[index].*edges).end());
  }
  return all;
}

}  // namespace ffmafix::analysis
