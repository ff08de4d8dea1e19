#include "rewriter/passes/schedule_dot_products.hpp"

#include <list>

#include "rewriter/analysis/liveness.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/passes/dot_operands.hpp"
#include "rewriter/passes/register_preference.hpp"
#include "rewriter/passes/reuse.hpp"
#include "rewriter/passes/timeline.hpp"

namespace ffmafix::passes {
namespace {

using ir::Instruction;
using isa::Half;
using isa::Reg;
using isa::RegisterSet;
using isa::Unit;
using Use = DotOperands::Use;

/// How far ahead of its DP4A, in the original's cycles, a step is due, and may fill an idle cycle.
constexpr Cycle kLowHalfLead = 4, kWideningLead = 10, kIdleLead = 24;
/// For how many instructions widened bytes are kept at most.
constexpr std::size_t kLongestKeep = 2048;

bool share_bank(Reg a, Reg b) {
  return a != Reg::zero && b != Reg::zero && number(a) % 2 == number(b) % 2;
}

/// The bytes of one operand as two registers of 16-bit halves, and the DP4As that still need them.
struct Widening {
  isa::DotOperand operand;
  Reg low = Reg::zero, high = Reg::zero;
  std::vector<Use> uses;
  /// When the PRMTs issued. One reads no constant, so a MOV first copies that into `high`.
  std::optional<Cycle> copied_at, low_at, high_at;

  unsigned cost() const { return operand.source.is_reg() ? 2 : 3; }
};

/// How far the replacement of one DP4A has come.
struct Progress {
  Widening* widening = nullptr;
  bool exchanged = false;
  std::optional<Reg> partial;  // holds the first half's sum
  Cycle partial_at = 0;
};

/// The next instruction that a DP4A needs.
struct Move {
  std::size_t index;
  Cycle time;
  std::optional<Widening> fresh;
  std::optional<Reg> partial;  // if the move is the first half
};

class DotScheduler {
 public:
  DotScheduler(const ir::Function& function, std::span<const Instruction> input,
               std::span<const analysis::Point> points, unsigned count)
      : arch_(function.arch),
        input_(input),
        points_(points),
        count_(count),
        already_counted_(ir::counted_registers(function)),
        operands_(input),
        timeline_(arch_, input, points),
        progress_(input.size()) {}

  std::vector<Instruction> run() {
    while (next() < input_.size()) {
      for (;;) {
        std::optional<Move> own = is_open(next()) ? own_move() : std::nullopt;
        std::optional<Move> later = later_move(own ? own->time : ready_time(), own.has_value());
        if (!own && !later) break;
        make(later ? *later : *own);
      }
      issue_next();
    }
    return timeline_.finish();
  }

 private:
  std::size_t next() const { return timeline_.next(); }
  bool is_open(std::size_t index) const {
    return operands_.can_share(index) && !progress_[index].partial;
  }
  bool may_insert() const { return timeline_.has_taken_place() || timeline_.may_insert(); }

  isa::DotProduct product_of(Use use) const {
    const isa::DotProduct product = isa::decode_dp4a(input_[use.index].word);
    return use.exchanged ? product.exchanged() : product;
  }

  Cycle ready_time() const {
    const Progress& progress = progress_[next()];
    if (!progress.partial) return timeline_.slot();
    return std::max({timeline_.slot(), progress.partial_at + Cycle{isa::kSamePipeLatency},
                     *progress.widening->high_at + Cycle{isa::kCrossPipeLatency}});
  }

  /// Those that hold halves or partial sums, apart from the low half if only `index` needs it.
  RegisterSet held(std::optional<std::size_t> index = {}) const {
    RegisterSet registers;
    for (const Widening& widening : widenings_) {
      registers.insert(widening.high);
      for (const Use& use : widening.uses) {
        const std::optional<Reg>& partial = progress_[use.index].partial;
        if (partial || use.index != index) registers.insert(partial.value_or(widening.low));
      }
    }
    return registers;
  }

  /// Those that new code may write now, were they not held.
  RegisterSet writable() const {
    return points_[next()].existing(count_) - timeline_.flight().busy -
           timeline_.just_written(timeline_.first_cycle(Unit::alu));
  }
  RegisterSet dead() const {
    return writable() - analysis::live_before(input_[next()], points_[next()].live_after);
  }

  /// By register: the first instruction that names it, or `end`.
  std::array<std::size_t, 256> next_mentions(RegisterSet registers, std::size_t end) const {
    std::array<std::size_t, 256> mentions{};
    for (std::size_t i = next(); i < end && !registers.empty(); ++i) {
      const RegisterSet named = (input_[i].effects.reads | input_[i].effects.writes) & registers;
      named.for_each_general([&](Reg reg) { mentions[number(reg)] = i; });
      registers -= named;
    }
    registers.for_each_general([&](Reg reg) { mentions[number(reg)] = end; });
    return mentions;
  }

  /// By bank: in how many first halves all three sources would lie there, which costs a cycle.
  std::array<unsigned, 2> bank_conflicts(std::span<const Use> uses) const {
    std::array<unsigned, 2> conflicts{};
    for (const Use& use : uses) {
      const isa::DotProduct product = product_of(use);
      if (product.b.source.is_reg() && share_bank(product.b.source.reg(), product.c.reg()))
        ++conflicts[number(product.c.reg()) % 2];
    }
    return conflicts;
  }

  /// Takes the two registers that last for the most uses. Of those that last for all, it takes the
  /// ones that are needed soonest afterwards.
  std::optional<Widening> plan_widening(Use first, const RegisterSet& free) const {
    Widening widening{product_of(first).a};
    for (const Use& use : operands_.uses_from(first)) {
      if (use.index >= next() + kLongestKeep) break;
      if (progress_[use.index].widening == nullptr) widening.uses.push_back(use);
    }
    const std::size_t last = widening.uses.back().index;
    const auto mentions = next_mentions(free, std::min(input_.size(), next() + kLongestKeep));
    const auto best_of = [&](const RegisterSet& options, std::array<unsigned, 2> conflicts) {
      const auto rank = [&](Reg reg) {
        const std::size_t end = mentions[number(reg)];
        return std::tuple(last + 1 - std::min(end, last + 1), conflicts[number(reg) % 2],
                          !already_counted_.contains(reg), end);
      };
      Reg best = *options.lowest_general();
      options.for_each_general([&](Reg reg) { best = rank(reg) < rank(best) ? reg : best; });
      return best;
    };
    widening.low = best_of(free, bank_conflicts(widening.uses));
    widening.high = best_of(free - RegisterSet::of(widening.low), {});
    const std::size_t end =
        std::min(mentions[number(widening.low)], mentions[number(widening.high)]);
    std::erase_if(widening.uses, [&](const Use& use) { return use.index >= end; });
    return widening.uses.empty() ? std::nullopt : std::optional(std::move(widening));
  }

  /// Widens the operand that serves more DP4As for each instruction spent.
  std::optional<Move> start_widening(std::size_t index, const Window& window) const {
    const RegisterSet free = dead() - held() - window.used;
    if (free.general_count() < 2) return std::nullopt;
    std::optional<Widening> best;
    for (const bool exchanged : {false, true}) {
      std::optional<Widening> option = plan_widening({index, exchanged}, free);
      if (option &&
          (!best || option->uses.size() * best->cost() > best->uses.size() * option->cost()))
        best = std::move(option);
    }
    if (!best) return std::nullopt;
    const RegisterSet source = registers_of(best->operand, input_[index]);
    if (!timeline_.is_readable(index, source, window)) return std::nullopt;
    const Cycle time = timeline_.operand_time(index, source, Unit::alu);
    return Move{index, std::max(time, timeline_.first_cycle(Unit::alu)), std::move(best)};
  }

  std::optional<Move> plan_low_half(std::size_t index, const Window& window) const {
    const Progress& progress = progress_[index];
    const isa::DotProduct product = product_of({index, progress.exchanged});
    const RegisterSet other = registers_of(product.b, input_[index]);
    const RegisterSet sources = other | RegisterSet::of(product.c.reg());
    if (!timeline_.is_readable(index, sources, window)) return std::nullopt;
    const RegisterSet dest = RegisterSet::of(product.dest);
    RegisterSet options = (dead() - input_[index].effects.reads) | (writable() & dest);
    options -= held(index) | window.used | other;
    if (product.b.source.is_reg() && share_bank(product.b.source.reg(), progress.widening->high))
      prefer(options, other_bank(progress.widening->high));
    prefer(options, dest);
    prefer(options, already_counted_);
    if (!options.lowest_general()) return std::nullopt;
    const Cycle time = std::max({timeline_.first_cycle(Unit::imad),
                                 timeline_.operand_time(index, sources, Unit::imad),
                                 *progress.widening->low_at + Cycle{isa::kCrossPipeLatency}});
    return Move{.index = index, .time = time, .partial = options.lowest_general()};
  }

  std::optional<Move> plan_move(std::size_t index, const Window& window) const {
    const Widening* widening = progress_[index].widening;
    if (widening == nullptr) return start_widening(index, window);
    if (widening->high_at) return plan_low_half(index, window);
    const Cycle copied =
        widening->copied_at ? *widening->copied_at + Cycle{isa::kSamePipeLatency} : 0;
    return Move{index, std::max(copied, timeline_.first_cycle(Unit::alu))};
  }

  /// Nothing if the next DP4A finds no registers, and stays as it is.
  std::optional<Move> own_move() {
    std::optional<Move> move = may_insert() ? plan_move(next(), {}) : std::nullopt;
    if (!move && !timeline_.has_taken_place()) timeline_.take_place_of_next();
    while (!move && !(move = plan_move(next(), {})) && give_up_one_widening()) {
    }
    return move;
  }

  /// The first move of a later DP4A that fills an idle cycle before `deadline`, or that is due.
  std::optional<Move> later_move(Cycle deadline, bool only_if_idle) const {
    const Cycle now = std::min(timeline_.first_cycle(Unit::alu), timeline_.first_cycle(Unit::imad));
    if (!may_insert() || (now >= deadline && only_if_idle)) return std::nullopt;
    const Cycle horizon = now < deadline ? kIdleLead : kWideningLead;
    Window window;
    for (std::size_t index = next();
         index < input_.size() && timeline_.distance_to(index) < horizon; ++index) {
      if (analysis::is_fence(input_[index])) break;
      if (index > next() && is_open(index)) {
        std::optional<Move> move = plan_move(index, window);
        const bool is_due =
            move && !only_if_idle &&
            timeline_.distance_to(index) < (move->partial ? kLowHalfLead : kWideningLead);
        if (move && (move->time < deadline || (is_due && move->time <= deadline))) return move;
        // It must be the first to get registers, and to choose what to widen.
        if (progress_[index].widening == nullptr) break;
      }
      timeline_.pass_over(index, input_[index].effects.reads, window);
    }
    return std::nullopt;
  }

  /// Takes the widening that is needed last from the later DP4As that have not begun with it.
  bool give_up_one_widening() {
    const auto can_do_without = [&](const Use& use) {
      return use.index > next() && is_open(use.index);
    };
    const auto needed_at = [&](const Widening& widening) {
      const auto use = std::ranges::find_if(widening.uses, can_do_without);
      return use == widening.uses.end() ? 0 : use->index;
    };
    const auto victim = std::ranges::max_element(widenings_, {}, needed_at);
    if (victim == widenings_.end() || needed_at(*victim) == 0) return false;
    for (const Use& use : victim->uses) {
      if (can_do_without(use)) progress_[use.index].widening = nullptr;
    }
    std::erase_if(victim->uses, can_do_without);
    if (victim->uses.empty()) widenings_.erase(victim);
    return true;
  }

  isa::Word advance(Widening& widening, Cycle time) const {
    const auto& [source, is_signed] = widening.operand;
    if (!source.is_reg() && !widening.copied_at) {
      widening.copied_at = time;
      return isa::mov(widening.high, source);
    }
    const Half half = widening.low_at ? Half::high : Half::low;
    (half == Half::low ? widening.low_at : widening.high_at) = time;
    return isa::widen_bytes(half == Half::low ? widening.low : widening.high,
                            source.is_reg() ? source.reg() : widening.high, is_signed, half);
  }

  void make(Move& move) {
    if (move.fresh) {
      Widening& widening = widenings_.emplace_back(std::move(*move.fresh));
      for (const Use& use : widening.uses) progress_[use.index] = {&widening, use.exchanged};
    }
    Progress& progress = progress_[move.index];
    const isa::DotProduct product = product_of({move.index, progress.exchanged});
    progress.partial = move.partial;
    progress.partial_at = move.time;
    const isa::Word word = move.partial ? isa::dp2a(product, Half::low, *move.partial,
                                                    progress.widening->low, product.c)
                                        : advance(*progress.widening, move.time);
    timeline_.insert(ir::make_instruction(arch_, word), move.time);
  }

  void issue_next() {
    const std::size_t index = next();
    const Progress& progress = progress_[index];
    if (progress.partial) {
      const isa::DotProduct product = product_of({index, progress.exchanged});
      const Reg high = progress.widening->high;
      const isa::Word word = isa::dp2a(product, Half::high, product.dest, high, *progress.partial);
      timeline_.issue_next(in_place_of(input_[index], arch_, word), ready_time(),
                           RegisterSet::of(high, *progress.partial));
    } else {
      timeline_.issue_next();
    }
    if (progress.widening == nullptr) return;
    std::erase_if(progress.widening->uses, [&](const Use& use) { return use.index == index; });
    widenings_.remove_if([](const Widening& widening) { return widening.uses.empty(); });
  }

  const isa::Arch arch_;
  const std::span<const Instruction> input_;
  const std::span<const analysis::Point> points_;
  const unsigned count_;
  const RegisterSet already_counted_;
  const DotOperands operands_;

  Timeline timeline_;
  std::vector<Progress> progress_;
  std::list<Widening> widenings_;
};

}  // namespace

void schedule_dot_products(const ir::Function& function, ir::Block& block,
                           std::span<const analysis::Point> points, unsigned count) {
  drop_reuse_for(block.instructions,
                 [](const Instruction& instruction) { return isa::is_dp4a(instruction.word); });
  block.instructions = DotScheduler(function, block.instructions, points, count).run();
}

}  // namespace ffmafix::passes
