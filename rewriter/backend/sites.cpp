#include "rewriter/backend/sites.hpp"

#include <algorithm>

#include "rewriter/backend/reuse.hpp"

namespace ffmafix::backend {
namespace {

/// Its replacement has finished when the next instruction issues, and sets none of its scoreboards.
void make_simple(ir::Instruction& site) {
  site.effects.unit = isa::Unit::fp32;
  site.effects.pipe = isa::Pipe::fp32;
  site.word =
      isa::kReadBarrier.set(isa::kWriteBarrier.set(site.word, isa::kNoBarrier), isa::kNoBarrier);
}

}  // namespace

Sites::Sites(ir::Function& function, const rules::Plan& plan)
    : by_origin_(function.original_instructions) {
  const auto is_covered = [&](const ir::Instruction& instruction) {
    return instruction.origin && plan.covering(*instruction.origin) != nullptr;
  };
  for (ir::Block& block : function.blocks) {
    if (std::ranges::none_of(block.instructions, is_covered)) continue;
    drop_reuse_for(block.instructions, is_covered);
    drop_tensor_reuse_for(block.instructions, is_covered);
    for (ir::Instruction& instruction : block.instructions) {
      if (!is_covered(instruction)) continue;
      const rules::Replacement& replacement = *plan.covering(*instruction.origin);
      Site& site = by_origin_[unsigned(*instruction.origin)].emplace();
      if (replacement.site != *instruction.origin) {
        instruction.effects = {.unit = isa::Unit::fp32, .pipe = isa::Pipe::fp32};
        continue;
      }
      site.fragment = &replacement.fragment;
      if (instruction.effects.unit == isa::Unit::tensor) make_simple(instruction);
      instruction.effects.reads = site.fragment->inputs();
      instruction.effects.reads.insert(isa::guard_of(instruction.word).pred);
      const bool only_copies_arguments =
          site.fragment->operations().size() == site.fragment->results().size();
      if (site.fragment->called() && !only_copies_arguments) inline_call(site);
    }
  }
}

Site* Sites::of(const ir::Instruction& instruction) {
  return covers(instruction) ? &*by_origin_[unsigned(*instruction.origin)] : nullptr;
}

bool Sites::has_any(const ir::Block& block) const {
  return std::ranges::any_of(
      block.instructions, [&](const ir::Instruction& instruction) { return covers(instruction); });
}

void Sites::inline_call(Site& site) {
  site.fragment = &inlined_.emplace_back(site.fragment->inlined());
}

}  // namespace ffmafix::backend
