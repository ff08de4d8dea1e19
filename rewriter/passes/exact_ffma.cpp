#include "rewriter/passes/exact_ffma.hpp"

#include "rewriter/isa/latency.hpp"
#include "rewriter/passes/exact_sequence.hpp"
#include "rewriter/passes/expand.hpp"

namespace ffmafix::passes {
namespace {

using namespace isa;

/// In place a sequence takes some 45 instructions, and a call 6. Beyond this many, the instruction
/// cache costs more than the calls.
constexpr std::size_t kMostInPlace = 64;
/// Beyond this many subroutines a site spills to reach one, rather than get its own.
constexpr std::size_t kMostRoutines = 8;

/// A subroutine takes a pair for its return address, and three registers for its operands.
constexpr Demand kRoutineScratch{ExactSequence::kScratch.pairs + 1,
                                 ExactSequence::kScratch.singles + 3};

/// With copies of two operands, and a register for a predicate's value.
constexpr Demand kLargestInPlace{ExactSequence::kScratch.pairs,
                                 ExactSequence::kScratch.singles + 3};

struct Routine {
  FloatMode mode;  // without saturation, which the caller applies
  Assignment registers;
  Pred predicate;
  ir::Label entry;

  Reg return_address() const { return registers[0]; }
  Reg operand(unsigned index) const { return registers[registers.size() - 3 + index]; }
  ExactSequence sequence() const {
    return {{Reg::zero, operand(0), operand(1), operand(2), mode},
            Assignment(registers.begin() + 2, registers.end()),
            predicate};
  }
};

std::optional<Pred> highest_predicate(const RegisterSet& set) {
  for (unsigned i = number(Pred::always); i-- > 0;) {
    if (set.contains(Pred(i))) return Pred(i);
  }
  return std::nullopt;
}

RegisterSet settled_predicates(const ir::Instruction& ffma, const analysis::Point& point) {
  return RegisterSet::all_predicates() - point.flight_at_issue.being_written - ffma.effects.reads;
}

/// If none is settled, every late write has been given a scoreboard, and the site waits for it.
RegisterSet borrowable_predicates(const Site& site) {
  const RegisterSet settled = settled_predicates(site.instruction(), site.point);
  return settled.empty() ? RegisterSet::all_predicates() - site.instruction().effects.reads
                         : settled;
}

/// A free predicate, else one whose value can wait in a register.
std::optional<Pred> choose_predicate(const Site& site) {
  const auto free = highest_predicate(site.scratch.available());
  return free ? free : highest_predicate(borrowable_predicates(site));
}

/// Wraps a site's code: keeps a live predicate's value meanwhile, and gives the result its guard.
class SiteWriter {
 public:
  explicit SiteWriter(Site& site) : code(site.new_sequence()), site_(site) {}

  Sequence code;

  /// Takes the registers and the predicate. False if the predicate's value has nowhere to go.
  bool begin(const Assignment& registers, Pred predicate) {
    site_.scratch.claim(set_of(registers));
    if (site_.scratch.available().contains(predicate)) return true;
    const auto keeper = site_.scratch.find({.singles = 1});
    if (!keeper) return false;
    site_.scratch.claim(set_of(*keeper));
    kept_ = {predicate, keeper->front()};
    code.add(nop());
    code.pause(kMaxStall);
    if (site_.point.flight_at_issue.being_written.contains(predicate)) {
      code.add(waiting_for(nop(), site_.point.busy_scoreboards));
      code.pause(kMaxStall);
    }
    code.add(select(kept_->second, Reg::zero, Source::immediate(1U), !Condition(predicate)));
    return true;
  }

  /// Copies an operand. The copy takes over the FFMA's relocation if the operand has it.
  Source copy(Reg dest, const Source& source, bool flush) {
    ir::Instruction& added = code.add(copy_float(dest, source, flush));
    if (!source.is_reg()) added.relocated_as = site_.instruction().relocated_as;
    return dest;
  }

  Sequence end(Word result) {
    if (kept_) {
      code.add(test_bits(kept_->first, kept_->second, 1));
      code.pause(kGuardLatency);
    }
    code.add(guarded(result, guard_of(site_.instruction().word)));
    return std::move(code);
  }

 private:
  Site& site_;
  std::optional<std::pair<Pred, Reg>> kept_;
};

class ExactRule {
 public:
  /// `always_free` is free at every site; `shares` says whether to use subroutines.
  ExactRule(ir::Function& function, const RegisterSet& always_free, bool shares)
      : function_(function), always_free_(always_free), shares_(shares) {}

  std::optional<Sequence> operator()(Site& site) {
    const Ffma ffma = decode_fp32(site.instruction().word);
    if (ffma.c.is(Reg::zero) && ffma.b.is_reg() && !ffma.mode.flushes())
      return product_only(site, ffma);
    if (shares_) {
      if (const Routine* routine = find_routine(site, ffma.mode))
        return call_routine(site, ffma, *routine);
    }
    return in_place(site, ffma);
  }

 private:
  /// With a zero addend the FMUL has the result, unless a factor is zero too: only then does the
  /// addend's sign count. Otherwise the zero that changes nothing is added in its place.
  static std::optional<Sequence> product_only(Site& site, const Ffma& ffma) {
    const auto registers = site.scratch.find({.singles = 2});
    const auto predicate = choose_predicate(site);
    SiteWriter writer(site);
    if (!registers || !predicate || !writer.begin(*registers, *predicate)) return std::nullopt;
    const Reg product = (*registers)[0], addend = (*registers)[1];
    Sequence& code = writer.code;
    code.add(fmul(product, ffma.a, ffma.b, {.rounding = ffma.mode.rounding}));
    code.add(fsetp(*predicate, Compare::not_equal_or_nan, ffma.a, Reg::zero));
    code.add(
        fsetp(*predicate, Compare::not_equal_or_nan, ffma.b, Reg::zero, Combine::both, *predicate));
    // split_is_exact has taken the FFMAs whose addend is that zero, so this one has the other.
    code.add(select(addend, Reg::zero, Source::immediate(-0.0F),
                    Condition(*predicate, ffma.mode.rounding != Rounding::down)));
    return writer.end(fadd(ffma.dest, product, addend, ffma.mode));
  }

  std::optional<Sequence> in_place(Site& site, Ffma ffma) {
    const bool relocated = site.instruction().relocated_as.has_value();
    const bool copies_b = !ffma.b.is_reg() && (relocated || !ExactSequence::is_foldable(ffma.b));
    const bool copies_c = ffma.mode.flushes() || (relocated && !ffma.c.is_reg());
    Demand demand = ExactSequence::kScratch;
    demand.singles += unsigned(copies_b) + unsigned(copies_c);
    const auto registers = site.scratch.find(demand);
    const auto predicate = choose_predicate(site);
    SiteWriter writer(site);
    if (!registers || !predicate || !writer.begin(*registers, *predicate)) return std::nullopt;

    auto spare = registers->rbegin();
    if (copies_b) ffma.b = writer.copy(*spare++, ffma.b, false);
    if (copies_c) ffma.c = writer.copy(*spare++, ffma.c, ffma.mode.flushes());
    const ExactSequence exact(ffma, *registers, *predicate);
    write_both_parts(site, exact, guard_of(site.instruction().word), writer.code);
    return writer.end(exact.result(ffma.dest, ffma.mode.saturate));
  }

  void write_both_parts(Site& site, const ExactSequence& exact, Condition guard, Sequence& code) {
    const ir::Label complete = function_.new_label(), join = function_.new_label();
    exact.write_fast(code, guard, complete);
    code.label(join);
    Sequence rare = site.new_sequence();
    rare.label(complete);
    exact.write_complete(rare);
    rare.add_with_target(branch(), join);
    rare.close();
    site.out_of_line.push_back(std::move(rare));
  }

  /// An existing routine that needs no spill, else a new one, else one that spills can reach.
  const Routine* find_routine(Site& site, FloatMode mode) {
    mode.saturate = false;
    const auto existing_within = [&](const RegisterSet& usable) -> const Routine* {
      for (const Routine& routine : routines_) {
        const bool fits =
            (set_of(routine.registers) - usable).empty() && usable.contains(routine.predicate);
        if (routine.mode == mode && fits) return &routine;
      }
      return nullptr;
    };
    const RegisterSet predicates = borrowable_predicates(site);
    if (const Routine* routine = existing_within(site.scratch.available() | predicates))
      return routine;
    auto registers = assign(always_free_ & site.scratch.available(), kRoutineScratch);
    if (!registers && routines_.size() < kMostRoutines)
      registers = assign(site.scratch.available(), kRoutineScratch);
    if (!registers) {
      if (const Routine* routine = existing_within(site.scratch.obtainable() | predicates))
        return routine;
      registers = site.scratch.find(kRoutineScratch);
    }
    auto predicate = highest_predicate(always_free_);
    if (!predicate) predicate = choose_predicate(site);
    if (!registers || !predicate ||
        (site.scratch.obtainable() - set_of(*registers)).general_count() == 0)
      return nullptr;
    write_routine(
        site, routines_.emplace_back(Routine{mode, *registers, *predicate, function_.new_label()}));
    return &routines_.back();
  }

  void write_routine(Site& site, const Routine& routine) {
    Sequence code = site.new_sequence();
    code.label(routine.entry);
    code.add(mov(Reg(number(routine.return_address()) + 1), Reg::zero));
    write_both_parts(site, routine.sequence(), {}, code);
    code.add(return_to(routine.return_address()));
    code.close();
    site.out_of_line.push_back(std::move(code));
  }

  std::optional<Sequence> call_routine(Site& site, const Ffma& ffma, const Routine& routine) {
    SiteWriter writer(site);
    if (!writer.begin(routine.registers, routine.predicate)) return std::nullopt;
    writer.copy(routine.operand(0), ffma.a, false);
    writer.copy(routine.operand(1), ffma.b, false);
    writer.copy(routine.operand(2), ffma.c, ffma.mode.flushes());
    const ir::Label back = function_.new_label();
    writer.code.add_with_target(mov(routine.return_address(), Source::immediate(0U)), back);
    writer.code.add_with_target(call(), routine.entry);
    writer.code.label(back);
    return writer.end(routine.sequence().result(ffma.dest, ffma.mode.saturate));
  }

  ir::Function& function_;
  const RegisterSet always_free_;
  const bool shares_;
  std::vector<Routine> routines_;
};

}  // namespace

bool split_is_exact(const ir::Instruction& instruction) {
  const Ffma ffma = decode_fp32(instruction.word);
  if (instruction.relocated_as || ffma.mode.zero_wins) return false;
  // Adding -0 changes nothing, or +0 when rounding down; multiplying by 1 does not round.
  const bool adds_nothing =
      ffma.c.is(Reg::zero) && ffma.c.negate != (ffma.mode.rounding == Rounding::down);
  const bool zero_factor = ffma.a.is(Reg::zero) || ffma.b.is(Reg::zero);
  return adds_nothing || zero_factor || ffma.b.magnitude() == Source::immediate(1.0F);
}

Status make_ffma_exact(ir::Function& function, const Selection& selected) {
  analysis::RegisterUse use(function);
  const unsigned count = analysis::register_limits(function).largest;
  RegisterSet always_free = RegisterSet::everything();
  std::size_t sites = 0;
  bool crowded = false;
  for_each_selected(
      function, use, selected, [&](const ir::Instruction& ffma, const analysis::Point& point) {
        always_free &= free_registers(ffma, point, count);
        ++sites;
        const RegisterSet reachable =
            point.existing(count) - point.unwaitable - ffma.effects.reads - ffma.effects.writes;
        crowded = crowded || !assign(reachable, kLargestInPlace) ||
                  settled_predicates(ffma, point).empty();
      });
  if (crowded) {
    make_all_accesses_waitable(function);
    use = analysis::RegisterUse(function);
  }
  return expand(function, use, count, selected,
                ExactRule(function, always_free, sites > kMostInPlace));
}

}  // namespace ffmafix::passes
