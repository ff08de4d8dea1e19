#include "rewriter/passes/replace_dp4a.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/passes/expand.hpp"

namespace ffmafix::passes {
namespace {

using namespace isa;

/// How many instructions ahead a repeat of an operand is looked for.
constexpr std::size_t kReach = 256;

/// Four bytes of a register, and how they are read.
struct Operand {
  Reg reg;
  bool is_signed;
  bool operator==(const Operand&) const = default;
};

Operand first_operand(Word dp4a) {
  return {Reg(kSourceA.get(dp4a)), dot_product_a_is_signed(dp4a)};
}

/// The same product with its operands exchanged, if both are registers.
std::vector<Word> spellings_of(Word dp4a) {
  if (!sources_of(dp4a).b.is_reg()) return {dp4a};
  return {dp4a, with_dot_product_operands_exchanged(dp4a)};
}

/// The number of later dot products that read the same bytes.
unsigned repeats_of(const Operand& operand, const Site& site) {
  unsigned repeats = 0;
  const auto& instructions = site.block.instructions;
  for (std::size_t i = site.index; i < std::min(instructions.size(), site.index + kReach); ++i) {
    if (i > site.index && is_dp4a(instructions[i].word)) {
      for (const Word word : spellings_of(instructions[i].word))
        repeats += first_operand(word) == operand;
    }
    if (instructions[i].effects.writes.contains(operand.reg)) break;
  }
  return repeats;
}

class Dp4aRule {
 public:
  std::optional<Sequence> operator()(Site& site) {
    forget_overwritten(site);
    const ir::Instruction& original = site.instruction();
    const Word word = best_spelling(site);
    const Operand operand = first_operand(word);
    const Reg dest = Reg(kDest.get(word));
    Source b = sources_of(word).b.plain();
    const auto known = std::ranges::find(widened_, operand, &Widened::operand);
    const bool repeats = known != widened_.end();
    Widened wide = repeats ? *known : Widened{operand, Reg::zero, Reg::zero};
    site.scratch.claim(wide.registers());

    // The first half's sum can wait in the destination unless the second half reads that.
    const bool sum_in_dest = dest != Reg::zero && !b.is(dest);
    const bool copies_b = original.relocated_as.has_value();
    const Demand demand{.singles =
                            (repeats ? 0U : 2U) + unsigned(!sum_in_dest) + unsigned(copies_b)};
    const auto registers = find_registers(site, demand);
    if (!registers) return std::nullopt;

    Sequence code = site.new_sequence();
    auto next = registers->begin();
    if (copies_b) {
      code.add(mov(*next, b)).relocated_as = original.relocated_as;
      b = *next++;
    }
    const Reg partial = sum_in_dest ? dest : *next++;
    if (!repeats) wide = widen_bytes(code, {operand, next[0], next[1]});
    const Condition guard = guard_of(word);
    const Reg addend = sources_of(word).c.reg();
    code.add(guarded(dot_product_half(word, Half::low, partial, wide.low, b, addend),
                     sum_in_dest ? guard : Condition{}));
    code.add(guarded(dot_product_half(word, Half::high, dest, wide.high, b, partial), guard));
    // Under a guard the operand may not have arrived in the other lanes; a spill comes back soon.
    if (!repeats && is_unguarded(word) && (wide.registers() - site.scratch.free()).empty())
      widened_.push_back(wide);
    std::erase_if(widened_,
                  [&](const Widened& entry) { return repeats_of(entry.operand, site) == 0; });
    return code;
  }

 private:
  struct Widened {
    Operand operand;
    Reg low, high;
    RegisterSet registers() const { return RegisterSet::of(low, high); }
  };

  /// An entry lasts while nothing has written its operand, and its registers are still free.
  void forget_overwritten(const Site& site) {
    if (std::exchange(block_, site.block.label) != site.block.label) widened_.clear();
    for (; !widened_.empty() && visited_ < site.index; ++visited_) {
      const ir::Instruction& passed = site.block.instructions[visited_];
      std::erase_if(widened_, [&](const Widened& entry) {
        return analysis::is_fence(passed) || passed.effects.writes.contains(entry.operand.reg) ||
               passed.effects.writes.intersects(entry.registers());
      });
    }
    visited_ = site.index;
    std::erase_if(widened_, [&](const Widened& entry) {
      return !(entry.registers() - site.scratch.free()).empty();
    });
  }

  /// Widens the operand that is widened already, else the one that repeats more.
  Word best_spelling(const Site& site) const {
    return std::ranges::max(spellings_of(site.instruction().word), {}, [&](Word word) {
      const Operand operand = first_operand(word);
      return std::pair(std::ranges::count(widened_, operand, &Widened::operand),
                       repeats_of(operand, site));
    });
  }

  /// Gives up widened operands before it spills.
  std::optional<Assignment> find_registers(Site& site, Demand demand) {
    RegisterSet kept;
    for (const Widened& entry : widened_) kept |= entry.registers();
    auto registers = assign(site.scratch.available() - kept, demand);
    if (!registers) registers = site.scratch.find(demand);
    if (!registers) return std::nullopt;
    const RegisterSet taken = set_of(*registers);
    site.scratch.claim(taken);
    std::erase_if(widened_,
                  [&](const Widened& entry) { return entry.registers().intersects(taken); });
    return registers;
  }

  /// A selector's nibble picks a byte, a zero from the third source, or with bit 3 a byte's sign.
  static Widened widen_bytes(Sequence& code, const Widened& wide) {
    const bool is_signed = wide.operand.is_signed;
    code.add(permute(wide.low, wide.operand.reg, is_signed ? 0x9180 : 0x4140));
    code.add(permute(wide.high, wide.operand.reg, is_signed ? 0xb3a2 : 0x4342));
    return wide;
  }

  std::vector<Widened> widened_;
  std::optional<ir::Label> block_;
  std::size_t visited_ = 0;
};

}  // namespace

Status replace_dp4a(ir::Function& function) {
  const Selection selected = [](const ir::Instruction& instruction) {
    return is_dp4a(instruction.word);
  };
  const analysis::RegisterUse use(function);
  const analysis::RegisterLimits limits = analysis::register_limits(function);
  // Fewer resident warps are accepted only where the other choice may be a spill.
  constexpr unsigned kUsualDemand = 2;
  bool fits = true;
  for_each_selected(
      function, use, selected, [&](const ir::Instruction& dp4a, const analysis::Point& point) {
        fits = fits &&
               free_registers(dp4a, point, limits.free_of_cost).general_count() >= kUsualDemand;
      });
  return expand(function, use, fits ? limits.free_of_cost : limits.next_step(), selected,
                Dp4aRule{});
}

}  // namespace ffmafix::passes
