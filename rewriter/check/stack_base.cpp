#include "rewriter/check/stack_base.hpp"

#include <algorithm>

#include "rewriter/check/clock.hpp"

namespace ffmafix::check {
namespace {

/// ULDC UR0, c[0x0][0x28]
constexpr isa::Word kLoadStackTop = isa::make_word(0x00000a0000007ab9, 0x800);
constexpr isa::Field kUniformDest{16, 6};
/// After so many cycles any instruction may read what the uniform datapath has written.
constexpr Cycle kUniformLatency = 13;

}  // namespace

std::optional<isa::UniformReg> find_stack_base(const Code& original, const Code& rewritten) {
  const Declaration& declared = original.declared;
  if (declared.linkage != Linkage::kernel || declared.frame_bytes != 0U ||
      declared.stack_bytes.value_or(0) != 0 || rewritten.size() == 0) {
    return std::nullopt;
  }
  const Instruction& first = rewritten[0];
  const auto base = isa::UniformReg(kUniformDest.get(first.word));
  const auto interferes = [&](const Instruction& instruction) {
    const isa::Effects& effects = instruction.effects;
    return (effects.reads | effects.writes).contains(base) || effects.opcode == isa::Opcode::ldl ||
           effects.opcode == isa::Opcode::stl || instruction.flow == isa::Flow::call_absolute;
  };
  const bool loads_top = kUniformDest.set(without_control(first.word), 0) == kLoadStackTop &&
                         base != isa::UniformReg::zero && first.relocation == 0 &&
                         cycles_of(first.word) >= kUniformLatency;
  if (!loads_top || std::ranges::any_of(original.instructions, interferes)) return std::nullopt;
  return base;
}

}  // namespace ffmafix::check
