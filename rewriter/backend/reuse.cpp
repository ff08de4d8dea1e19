#include "rewriter/backend/reuse.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/matrix.hpp"

namespace ffmafix::backend {
namespace {

using isa::Reg;

constexpr unsigned kSlots = 3, kBanks = 2;

unsigned bank_of(Reg reg) { return number(reg) % kBanks; }

bool takes_part(const ir::Instruction& instruction) {
  return instruction.effects.unit == isa::Unit::fp32 && isa::is_unguarded(instruction.word);
}

/// The register that the first instruction of `rest` other than a swappable sum reads in slot A.
Reg next_first_factor(std::span<const ir::Instruction> rest,
                      std::vector<bool>::const_iterator swappable) {
  constexpr std::size_t kLookAhead = 8;
  for (std::size_t i = 0; i < std::min(rest.size(), kLookAhead) && takes_part(rest[i]); ++i) {
    if (!swappable[std::ptrdiff_t(i)]) return isa::fp32_source_registers(rest[i].word)[0];
  }
  return Reg::zero;
}

void keep_sum_out_of_bank(ir::Instruction& sum, unsigned bank) {
  const isa::Ffma add = isa::decode_fp32(sum.word);
  if (!add.c.is_reg() || bank_of(add.a.reg()) != bank || bank_of(add.c.reg()) == bank) return;
  sum.word =
      isa::kControl.set(isa::fadd(add.dest, add.c, add.a, add.mode), isa::kControl.get(sum.word));
}

}  // namespace

void drop_reuse_before_insertion(ir::Instruction& instruction) {
  // A tensor instruction's flags serve the next one, and sm_70 needs them as they are.
  if (instruction.effects.unit != isa::Unit::tensor) {
    instruction.word = isa::kReuse.set(instruction.word, 0);
  }
}

void drop_reuse_of(std::span<ir::Instruction> before, isa::RegisterSet registers) {
  registers &= isa::RegisterSet::all_general();
  for (auto it = before.rbegin(); it != before.rend() && !registers.empty(); ++it) {
    // Only the last reader of a register can have flagged it for what follows, but it may have
    // used another slot than an earlier one.
    if (it->effects.reads.intersects(registers)) drop_reuse_before_insertion(*it);
    registers -= it->effects.writes;
    constexpr std::ptrdiff_t kReach = 64;  // far beyond any flag that ptxas sets
    if (it - before.rbegin() == kReach) break;
  }
}

void drop_reuse_for(std::span<ir::Instruction> block,
                    const std::function<bool(const ir::Instruction&)>& selected) {
  isa::RegisterSet sources;
  for (auto it = block.rbegin(); it != block.rend(); ++it) {
    sources -= it->effects.writes;
    if (selected(*it)) {
      sources |= it->effects.reads & isa::RegisterSet::all_general();
    } else if (it->effects.reads.intersects(sources)) {
      drop_reuse_before_insertion(*it);
    }
  }
}

void drop_tensor_reuse_for(std::span<ir::Instruction> block,
                           const std::function<bool(const ir::Instruction&)>& selected) {
  ir::Instruction* last = nullptr;
  for (ir::Instruction& instruction : block) {
    if (instruction.effects.unit != isa::Unit::tensor) continue;
    if (last != nullptr && selected(instruction)) last->word = isa::kReuse.set(last->word, 0);
    last = isa::is_volta_hmma_step(instruction.word) ? nullptr : &instruction;
  }
}

void assign_fp32_reuse(std::span<ir::Instruction> block, const std::vector<bool>& swappable) {
  struct Entry {
    Reg reg = Reg::zero;
    ir::Instruction* reader = nullptr;
  };
  std::array<std::array<Entry, kBanks>, kSlots> cache{};
  for (std::size_t i = 0; i < block.size(); ++i) {
    ir::Instruction& instruction = block[i];
    if (instruction.effects.unit == isa::Unit::fp32)
      instruction.word = isa::kReuse.set(instruction.word, 0);
    if (!takes_part(instruction)) {
      cache = {};
      continue;
    }
    if (swappable[i]) {
      const Reg factor = next_first_factor(block.subspan(i), swappable.begin() + std::ptrdiff_t(i));
      if (factor != Reg::zero && cache[0][bank_of(factor)].reg == factor) {
        keep_sum_out_of_bank(instruction, bank_of(factor));
      }
    }
    const auto registers = isa::fp32_source_registers(instruction.word);
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      if (registers[slot] == Reg::zero) continue;
      Entry& entry = cache[slot][bank_of(registers[slot])];
      if (entry.reg == registers[slot]) {
        entry.reader->word =
            isa::kReuse.set(entry.reader->word, isa::kReuse.get(entry.reader->word) | 1U << slot);
      }
      entry = {registers[slot], &instruction};
    }
    for (auto& slot : cache) {
      for (Entry& entry : slot) {
        if (isa::kNoYield.get(instruction.word) == 0 ||
            instruction.effects.writes.contains(entry.reg))
          entry = {};
      }
    }
  }
}

}  // namespace ffmafix::backend
