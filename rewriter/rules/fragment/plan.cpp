#include "rewriter/rules/fragment/plan.hpp"

#include <algorithm>

namespace ffmafix::rules {

void Plan::add(Replacement replacement) {
  const Replacement& added = replacements_.emplace_back(std::move(replacement));
  const auto cover = [&](ir::Origin origin) {
    assert(covering(origin) == nullptr);
    by_origin_[unsigned(origin)] = &added;
  };
  cover(added.site);
  std::ranges::for_each(added.deleted, cover);
}

bool holds_until(const ir::Block& block, const isa::RegisterSet& registers, ir::Origin from,
                 ir::Origin until, std::span<const ir::Origin> deleted) {
  const auto first = unsigned(*block.instructions.front().origin);
  const auto between = std::span(block.instructions)
                           .subspan(unsigned(from) - first, unsigned(until) - unsigned(from));
  return std::ranges::none_of(between, [&](const ir::Instruction& instruction) {
    return instruction.effects.writes.intersects(registers) &&
           std::ranges::find(deleted, *instruction.origin) == deleted.end();
  });
}

}  // namespace ffmafix::rules
