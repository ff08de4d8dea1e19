#include "rewriter/rules/ffma/ffma.hpp"

#include "rewriter/rules/ffma/exact.hpp"
#include "rewriter/rules/ffma/split.hpp"

namespace ffmafix::rules {
namespace {

/// In place an exact sequence takes some 45 instructions, and a call 6. Beyond this many, the
/// instruction cache costs more than the calls.
constexpr std::size_t kMostInPlace = 64;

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

void add_exact_sequences(Plan& plan, std::span<const ir::Instruction* const> ffmas) {
  Routines routines;
  for (const ir::Instruction* ffma : ffmas) {
    const Fma fma = fma_of(*ffma);
    Fragment f(plan.function.arch);
    if (fma.c.plain() == zero() && fma.b.is_reg() && !fma.mode.flushes()) {
      f.give(dest_of(*ffma), fused_with_zero(f, fma));
    } else if (ffmas.size() > kMostInPlace) {
      call_exact_routine(f, *ffma, routines);
    } else {
      f.give(dest_of(*ffma), fused(f, fma, guard_of(*ffma)));
    }
    plan.add({*ffma->origin, std::move(f)});
  }
}

bool needs_one_rounding(const Plan& plan, ir::Origin origin) {
  return plan.mode == Mode::exact || (plan.mode != Mode::split && plan.sensitive.contains(origin));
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
  }
  add_exact_sequences(plan, exact);
}

}  // namespace ffmafix::rules
