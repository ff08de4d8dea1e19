#include "rewriter/check/control_bits.hpp"

#include "rewriter/check/clock.hpp"
#include "rewriter/check/flight.hpp"
#include "rewriter/isa/matrix.hpp"

namespace ffmafix::check {
namespace {

using isa::Reg;
using isa::Unit;
using isa::Word;

constexpr isa::Field kReserved{125, 3}, kUnusedByInserted{92, 13};
constexpr unsigned kLongestStallWithoutYield = 11, kOperandSlots = 3, kBanks = 2;
constexpr Cycle kShortestBranchStall = 5;

/// The register that an FP32 instruction reads as A, B and C; RZ for none.
std::array<Reg, kOperandSlots> operand_registers(const Instruction& instruction) {
  const Word word = instruction.word;
  const std::uint64_t form = isa::kForm.get(word);
  const Reg a = Reg(isa::kSourceA.get(word)), narrow = Reg(isa::kNarrowRegister.get(word));
  const Reg wide = form == 1 ? Reg(isa::kWideRegister.get(word)) : Reg::zero;
  if (instruction.effects.opcode == isa::Opcode::fmul) return {a, wide, Reg::zero};
  if (instruction.effects.opcode == isa::Opcode::fadd) return {a, Reg::zero, wide};
  return form == 2 || form == 3 || form == 7 ? std::array{a, narrow, wide}
                                             : std::array{a, wide, narrow};
}

bool has_legal_stall(Word word) {
  const std::uint64_t stall = isa::kStall.get(word);
  return kReserved.get(word) == 0 &&
         (isa::kNoYield.get(word) != 0 ? stall != 0 && stall <= kLongestStallWithoutYield
                                       : isa::kReuse.get(word) == 0);
}

/// A drain also waits for what came before it, so new code in front of one may need that too.
bool must_drain(const Code& original, const Step& step, const Step* last) {
  if (step.origin >= original.size() || !isa::drains(original[step.origin].word)) return false;
  return step.role != Step::Role::inserted || is_quick(original[step.origin].effects.unit) ||
         ends_lowering(original, *std::find_if(&step, last, [](const Step& later) {
                         return later.role < Step::Role::inserted;
                       }));
}

/// Any instruction with a scoreboard decodes as variable, so this asks without.
bool may_gain_scoreboard(isa::Arch arch, const Instruction& now) {
  const Word bare =
      isa::kReadBarrier.set(isa::kWriteBarrier.set(now.word, isa::kNoBarrier), isa::kNoBarrier);
  return takes_scoreboard(arch, {bare, *isa::decode_effects(arch, bare), now.flow});
}

/// A scoreboard may be added where there was none, to an instruction that takes one.
bool has_legal_scoreboards(isa::Arch arch, const Instruction& now, Word before) {
  const auto is_legal = [&](isa::Field field) {
    return field.get(now.word) == field.get(before) ||
           (field.get(before) == isa::kNoBarrier && field.get(now.word) < isa::kScoreboards &&
            now.effects.unit != Unit::control && may_gain_scoreboard(arch, now));
  };
  return is_legal(isa::kReadBarrier) && is_legal(isa::kWriteBarrier);
}

/// The flags of FP32 instructions may be set anew, on their registers. Others may only be cleared.
bool has_legal_reuse(const Instruction& now, Word before) {
  std::uint64_t allowed = isa::kReuse.get(before);
  if (now.effects.unit == Unit::tensor && isa::is_volta_hmma_step(now.word))
    return isa::kReuse.get(now.word) == allowed;
  if (now.effects.unit == Unit::fp32 && isa::kReuse.get(now.word) != 0) {
    const auto registers = operand_registers(now);
    for (unsigned slot = 0; slot < kOperandSlots; ++slot)
      allowed |= unsigned(registers[slot] != Reg::zero) << slot;
  }
  return (isa::kReuse.get(now.word) & ~allowed) == 0;
}

/// The FP32 pipe keeps one flagged register for each operand slot and bank, and no write updates
/// it.
class ReuseCache {
 public:
  /// False if the instruction would be given an overwritten value. Only a flag, a write or a read
  /// that `is_new` counts: what ptxas did is right.
  bool pass(const Instruction& instruction, bool is_new) {
    const isa::Effects& effects = instruction.effects;
    const bool is_fp32 = effects.unit == Unit::fp32;
    const std::uint64_t flags = is_fp32 ? isa::kReuse.get(instruction.word) : 0;
    if (filled_ == 0 && flags == 0) return true;
    bool is_fresh = true;
    if (is_fp32) {
      const auto registers = operand_registers(instruction);
      for (unsigned slot = 0; slot < kOperandSlots; ++slot) {
        if (registers[slot] == Reg::zero) continue;
        const unsigned index = slot * kBanks + number(registers[slot]) % kBanks;
        Entry& entry = entries_[index];
        if ((filled_ >> index & 1) != 0 && entry.reg == registers[slot] && entry.is_stale &&
            (entry.is_new || is_new))
          is_fresh = false;
        entry = {registers[slot], false, is_new};
        filled_ = (filled_ & ~(1U << index)) | unsigned(flags >> slot & 1) << index;
      }
    }
    for (unsigned rest = filled_; rest != 0; rest &= rest - 1) {
      const int index = std::countr_zero(rest);
      Entry& entry = entries_[index];
      // ptxas also flags a register for a reader on another pipe, which uses the entry up.
      if (!is_fp32 && effects.reads.contains(entry.reg)) {
        filled_ &= ~(1U << index);
      } else if (effects.writes.contains(entry.reg)) {
        entry = {entry.reg, true, entry.is_new || is_new};
      }
    }
    return is_fresh;
  }

  /// The instruction that was to use an entry up may be gone.
  void pass_deleted() {
    for (Entry& entry : entries_) entry.is_new = true;
  }

 private:
  struct Entry {
    Reg reg = Reg::zero;
    bool is_stale = false, is_new = false;
  };
  std::array<Entry, kOperandSlots * kBanks> entries_{};
  unsigned filled_ = 0;  // a bit for each
};

/// We do not model the caches of the other pipes, so a flag must go with the reader that it is for.
bool flags_for(const Instruction& kept, const Instruction& deleted) {
  return isa::kReuse.get(kept.word) != 0 && is_quick(kept.effects.unit) &&
         kept.effects.unit != Unit::fp32 &&
         ((kept.effects.reads - kept.effects.writes) & deleted.effects.reads).general_count() != 0;
}

}  // namespace

Status check_control_bits(const Versions& versions, const Trace& trace) {
  constexpr Word kNoControl =
      isa::kReadBarrier.set(isa::kWriteBarrier.set(0, isa::kNoBarrier), isa::kNoBarrier);
  ReuseCache cache;
  const Step* staying = nullptr;  // the last step that was not inserted
  bool has_flagged_tile = false;
  for (const Step& step : trace) {
    if (step.role >= Step::Role::fork) continue;
    if (staying != nullptr && step.origin > staying->origin + 1) {
      cache.pass_deleted();
      if (flags_for(versions.rewritten[staying->at], versions.original[staying->origin + 1]))
        return versions.fault(staying->origin, staying->at,
                              "keeps a reuse flag for a deleted instruction");
    }
    if (step.role != Step::Role::inserted) staying = &step;
    const Instruction& now = versions.rewritten[step.at];
    const bool is_kept = step.role == Step::Role::kept;
    const bool is_lowering = ends_lowering(versions.original, step);
    Word before = step.role == Step::Role::inserted || is_lowering
                      ? kNoControl
                      : versions.original[step.origin].word;
    if (!is_kept) before = isa::kReuse.set(before, 0);
    const auto fault = [&](std::string_view what) {
      return versions.fault(step.origin, step.at, what);
    };
    const bool is_untouched = is_kept && isa::kControl.get(now.word) == isa::kControl.get(before);
    if (!cache.pass(now, !is_kept || (isa::kReuse.get(now.word) & ~isa::kReuse.get(before)) != 0)) {
      return fault("takes an overwritten value from the reuse cache");
    }
    if (is_lowering && has_flagged_tile)
      return fault("replaces the tensor instruction for which the one before keeps an operand");
    if (now.effects.unit == Unit::tensor)
      has_flagged_tile = isa::kReuse.get(now.word) != 0 && !isa::is_volta_hmma_step(now.word);
    if (is_untouched) continue;
    if (!isa::drains(now.word) && must_drain(versions.original, step, &trace.back()))
      return fault("does not drain, as the original does here");
    if (!is_kept && kUnusedByInserted.get(now.word) != 0)
      return fault("has bits that mean nothing");
    if (!has_legal_stall(now.word))
      return fault("has a stall that its yield and reuse flags do not allow");
    if (!is_kept && now.flow != isa::Flow::next && cycles_of(now.word) < kShortestBranchStall)
      return fault("stalls too briefly for a branch");
    if (!has_legal_scoreboards(versions.original.arch, now, before))
      return fault("sets the wrong scoreboard");
    if (!has_legal_reuse(now, before)) return fault("has a wrong reuse flag");
  }
  return {};
}

}  // namespace ffmafix::check
