#include "rewriter/check/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ffmafix::check {
namespace {

constexpr unsigned kMostRegisters = 255;

/// Each of an SM's four partitions has 512 registers for a lane, and deals them out in eights.
unsigned largest_block(unsigned registers) {
  constexpr unsigned kPartitions = 4, kPerLane = 512, kUnit = 8, kWarp = 32;
  return kPartitions * kWarp * unsigned(kPerLane / align_up(std::max(registers, 1U), kUnit));
}

/// A compiled kernel loads R1 from c[0x0][0x28]; a hand-assembled one keeps data in it.
bool has_stack_pointer(const Code& code) {
  constexpr isa::Field kConstantWord{40, 19};
  const auto first_write =
      std::ranges::find_if(code.instructions, [](const Instruction& instruction) {
        return instruction.effects.writes.contains(isa::Reg::stack_pointer);
      });
  return code.declared.linkage != Linkage::kernel ||
         (first_write != code.instructions.end() && first_write->effects.reads.empty() &&
          kConstantWord.get(first_write->word) == 0x28 / 4);
}

Status check_register_count(const Code& original, const Declaration& now) {
  const Declaration& old = original.declared;
  if (now.registers == old.registers) return {};
  const auto fault = [&](std::string_view why) {
    return fail(fmt::format("its register count goes from {} to {}, {}", old.registers,
                            now.registers, why));
  };
  const bool sets_own_count =
      std::ranges::any_of(original.instructions, [](const Instruction& instruction) {
        return instruction.effects.opcode == isa::Opcode::usetmaxreg;
      });
  if (now.registers < old.registers) return fault("fewer than its code uses");
  if (old.linkage != Linkage::kernel) return fault("more than its callers may have");
  if (sets_own_count) return fault("though its code counts on the old one");
  if (now.registers > std::min(old.register_cap, kMostRegisters)) return fault("beyond its cap");
  const unsigned threads = std::min(old.block_threads, largest_block(old.registers));
  if (largest_block(now.registers) < threads)
    return fault(fmt::format("too many for a block of {} threads", threads));
  return {};
}

}  // namespace

Status check_limits(const Versions& versions, unsigned spill_bytes) {
  const Declaration &old = versions.original.declared, &now = versions.rewritten.declared;
  FFMAFIX_CHECK(check_register_count(versions.original, now));
  if (spill_bytes == 0) return {};
  if (!versions.stack_base && !has_stack_pointer(versions.original))
    return fail("the rewrite spills, but R1 is no stack pointer here");
  if (!old.frame_bytes ||
      now.frame_bytes.value_or(0) < std::uint64_t{*old.frame_bytes} + spill_bytes) {
    return fail(fmt::format("its frame lacks the {} bytes that the rewrite spills", spill_bytes));
  }
  return {};
}

}  // namespace ffmafix::check
