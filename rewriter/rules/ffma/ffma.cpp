#include "rewriter/rules/ffma/ffma.hpp"

#include <algorithm>

#include "rewriter/rules/ffma/exact.hpp"
#include "rewriter/rules/ffma/split.hpp"
#include "rewriter/rules/ffma/throttle.hpp"

namespace ffmafix::rules {
namespace {

/// In place an exact sequence takes some 45 instructions, and a call 6. A function may have a few
/// in place anywhere, and more in its loops, until the instruction cache costs more than the calls.
constexpr std::size_t kMostInPlace = 64, kMostInPlaceInLoops = 256;

/// By origin: whether a later branch goes back to that instruction, or before it.
std::vector<bool> find_looped(const ir::Function& function) {
  std::vector<bool> looped(function.original_instructions);
  unsigned earliest_target = function.original_instructions;
  for (std::size_t index = function.blocks.size(); index-- > 0;) {
    const ir::Block& block = function.blocks[index];
    const ir::Instruction& last = block.instructions.back();
    if (last.flow == isa::Flow::jump && !isa::is_unconditional(last.word))
      earliest_target = std::min(earliest_target, unsigned(*last.target));
    for (const ir::Instruction& instruction : block.instructions)
      looped[unsigned(*instruction.origin)] = unsigned(*instruction.origin) >= earliest_target;
  }
  return looped;
}

using Routines = std::map<isa::FloatMode, std::shared_ptr<const Fragment>>;

void call_exact_routine(Fragment& f, const ir::Instruction& ffma, Routines& routines) {
  const Fma fma = fma_of(ffma);
  std::shared_ptr<const Fragment>& routine = routines[fma.mode];
  if (!routine) {
    Fragment body(f.arch());
    const auto parameter = Fragment::parameter;
    body.give(isa::Reg::zero, fused(body, {parameter(0), parameter(1), parameter(2), fma.mode}));
    routine = std::make_shared<const Fragment>(std::move(body));
  }
  f.call(dest_of(ffma), routine, {f.copy_float(fma.a), f.copy_float(fma.b), f.copy_float(fma.c)});
}

bool has_short_form(const Fma& fma) {
  return fma.c.plain() == zero() && fma.b.is_reg() && !fma.mode.flushes();
}

void give_in_place(Fragment& f, const ir::Instruction& ffma) {
  const Fma fma = fma_of(ffma);
  f.give(dest_of(ffma),
         has_short_form(fma) ? fused_with_zero(f, fma) : fused(f, fma, guard_of(ffma)));
}

void add_exact_sequences(Plan& plan, std::span<const ir::Instruction* const> ffmas) {
  const std::vector<bool> looped =
      ffmas.size() > kMostInPlace ? find_looped(plan.function) : std::vector<bool>();
  const auto is_looped = [&](const ir::Instruction* ffma) {
    return !looped.empty() && looped[unsigned(*ffma->origin)];
  };
  const bool loops_fit =
      std::size_t(std::ranges::count_if(ffmas, is_looped)) <= kMostInPlaceInLoops;
  Routines routines;
  for (const ir::Instruction* ffma : ffmas) {
    Fragment f(plan.function.arch);
    if (has_short_form(fma_of(*ffma)) || ffmas.size() <= kMostInPlace ||
        (loops_fit && is_looped(ffma))) {
      give_in_place(f, *ffma);
    } else {
      call_exact_routine(f, *ffma, routines);
    }
    plan.add({*ffma->origin, std::move(f)});
  }
}

bool needs_one_rounding(const Plan& plan, ir::Origin origin) {
  return plan.mode == Mode::exact || (plan.mode != Mode::split && plan.sensitive.contains(origin));
}

/// Adds to `exact` the FFMAs left in `block` that would hold up a throttled card.
void add_slower_if_kept(const Plan& plan, const ir::Block& block,
                        std::vector<const ir::Instruction*>& exact) {
  std::optional<ThrottledBlock> costs;
  for (const ir::Instruction& ffma : block.instructions) {
    if (!isa::is_ffma(ffma.word) || plan.covering(*ffma.origin) != nullptr) continue;
    // An earlier rewrite's choice stands. A slow path seldom runs, while its registers and its code
    // always count, and its extreme operands would send an exact sequence through FP64.
    const std::string_view reason = plan.sensitive.at(*ffma.origin);
    if (reason == "kept-before" || reason == "slow-path") continue;
    if (!costs) costs.emplace(plan, block);
    Fragment f(plan.function.arch);
    give_in_place(f, ffma);
    if (!costs->keeps_rather_than(f)) exact.push_back(&ffma);
  }
}

}  // namespace

void replace_ffmas(Plan& plan) {
  std::vector<const ir::Instruction*> exact;
  for (const ir::Block& block : plan.function.blocks) {
    for (const ir::Instruction& ffma : block.instructions) {
      if (!isa::is_ffma(ffma.word) || plan.covering(*ffma.origin) != nullptr) continue;
      const Fma fma = fma_of(ffma);
      const bool lossless = split_is_exact(fma);
      if (lossless || !needs_one_rounding(plan, *ffma.origin)) {
        Fragment f(plan.function.arch);
        f.give(dest_of(ffma), split(f, fma));
        plan.add(
            {*ffma.origin, std::move(f), lossless ? Fidelity::same_bits : Fidelity::rounded_twice});
      } else if (plan.mode != Mode::throttled) {
        exact.push_back(&ffma);
      }
    }
    if (plan.mode == Mode::throttled) add_slower_if_kept(plan, block, exact);
  }
  add_exact_sequences(plan, exact);
}

}  // namespace ffmafix::rules
