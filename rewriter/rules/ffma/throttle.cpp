#include "rewriter/rules/ffma/throttle.hpp"

#include <algorithm>

namespace ffmafix::rules {
namespace {

/// Cycles between two instructions of a pipe, on the CMP 170HX and 50HX alike.
constexpr unsigned kFfmaInterval = 64, kPipeInterval = 2;

}  // namespace

ThrottledBlock::ThrottledBlock(const Plan& plan, const ir::Block& block) {
  for (const ir::Instruction& instruction : block.instructions) {
    const Replacement* replacement = plan.covering(*instruction.origin);
    if (replacement == nullptr) {
      if (!isa::is_ffma(instruction.word)) work_.add(instruction.effects.unit);
    } else if (replacement->site == *instruction.origin) {
      work_.add(replacement->fragment);
    }
  }
}

bool ThrottledBlock::keeps_rather_than(const Fragment& replacement) {
  Work if_replaced = work_;
  if_replaced.add(replacement);
  if ((kept_ + 1) * kFfmaInterval >= if_replaced.cycles()) {
    work_ = if_replaced;
    return false;
  }
  work_.add(isa::Unit::fp32);
  ++kept_;
  return true;
}

void ThrottledBlock::Work::add(isa::Unit unit) {
  ++instructions;
  fp32 += unit == isa::Unit::fp32 || unit == isa::Unit::imad ? 1 : 0;
  alu += unit == isa::Unit::alu ? 1 : 0;
}

void ThrottledBlock::Work::add(const Fragment& fragment) {
  const Fragment::SlowPath* slow = fragment.slow();
  for (std::size_t i = 0; i < fragment.operations().size(); ++i) {
    if (slow == nullptr || i < slow->begin || i >= slow->end) add(fragment.operations()[i].unit);
  }
}

unsigned ThrottledBlock::Work::cycles() const {
  return std::max({instructions, fp32 * kPipeInterval, alu * kPipeInterval});
}

}  // namespace ffmafix::rules
