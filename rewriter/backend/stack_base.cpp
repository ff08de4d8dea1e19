#include "rewriter/backend/stack_base.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::backend {
namespace {

constexpr std::uint32_t kStackTopAt = 0x28;
/// ptxas leaves those below alone.
constexpr unsigned kFirstUniformRegister = 4;

bool may_use_stack(const ir::Instruction& instruction) {
  return isa::is_one_of(instruction.effects.opcode, {isa::Opcode::ldl, isa::Opcode::stl}) ||
         instruction.flow == isa::Flow::call_absolute ||
         instruction.flow == isa::Flow::call_pointer;
}

}  // namespace

bool has_stack_pointer(const ir::Function& function, const Sites& sites) {
  if (function.linkage != ir::Linkage::kernel) return true;
  constexpr isa::Field kConstant{40, 19};
  for (const ir::Instruction& instruction : function.blocks.front().instructions) {
    if (sites.covers(instruction)) break;
    if (!instruction.effects.writes.contains(isa::Reg::stack_pointer)) continue;
    const auto moved = isa::moved_value(instruction.word);
    const bool loads_constant = instruction.effects.opcode == isa::Opcode::ldc ||
                                (moved && moved->kind == isa::Source::Kind::constant);
    return loads_constant && kConstant.get(instruction.word) == kStackTopAt / 4;
  }
  return false;
}

std::optional<isa::UniformReg> choose_stack_base(const ir::Function& function) {
  if (!isa::facts_of(function.arch).has_uniform_registers) return std::nullopt;
  isa::RegisterSet named;
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (may_use_stack(instruction)) return std::nullopt;
      named |= instruction.effects.reads | instruction.effects.writes;
    }
  }
  for (unsigned i = kFirstUniformRegister; i < unsigned(isa::UniformReg::zero); ++i) {
    if (!named.contains(isa::UniformReg(i))) return isa::UniformReg(i);
  }
  return std::nullopt;
}

void load_stack_base(ir::Function& function, isa::UniformReg base) {
  // Only at the entry is the warp sure to be converged, as the uniform datapath expects.
  const isa::Word load = isa::with_stall(isa::load_uniform(base, kStackTopAt), isa::kMaxStall);
  auto& entry = function.blocks.front().instructions;
  entry.insert(entry.begin(), ir::make_instruction(function.arch, load));
}

}  // namespace ffmafix::backend
