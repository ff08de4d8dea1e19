#include "rewriter/backend/values.hpp"

#include <algorithm>

namespace ffmafix::backend {

using isa::RegisterSet;

RegisterSet Values::registers_of(StepIndex step) const {
  return registers_at(place_of(step), graph_.steps[step].operation->shape);
}

void Values::find_progress(std::size_t site, Progress& progress) const {
  const auto [begin, end] = std::pair(graph_.sites[site].begin, graph_.sites[site].end);
  progress.missing.clear();
  progress.present.clear();
  progress.readers.assign(end - begin, 0);
  for (StepIndex index = end; index-- > begin;) {
    const Step& step = graph_.steps[index];
    if ((progress.readers[index - begin] += step.is_root ? 1 : 0) == 0) continue;
    if (is_present(index)) {
      progress.present.push_back(index);
      continue;
    }
    progress.missing.push_back(index);
    for (std::size_t i = 0; i < step.operation->operands.size(); ++i) {
      if (step.sources[i] != kNoStep) ++progress.readers[step.sources[i] - begin];
    }
  }
  std::ranges::reverse(progress.missing);
}

void Values::put(StepIndex step, unsigned place) {
  assert(!is_present(step));
  const StepIndex value = graph_.steps[step].value;
  evict(registers_at(place, graph_.steps[step].operation->shape));
  places_[value] = place;
  present_.push_back(value);
  held_ |= registers_of(step);
}

void Values::release(StepIndex step) {
  const StepIndex value = graph_.steps[step].value;
  held_ -= registers_of(step);
  places_[value] = kNowhere;
  std::erase(present_, value);
}

StepIndex Values::first_use(StepIndex step, std::size_t first_site) const {
  StepIndex use = graph_.steps[step].value;
  while (use != kNoStep && graph_.steps[use].site < first_site) use = graph_.steps[use].next_same;
  return use;
}

void Values::release_if_unwanted(StepIndex step, std::size_t first_site) {
  if (!is_present(step)) return;
  for (StepIndex use = first_use(step, first_site); use != kNoStep;
       use = graph_.steps[use].next_same) {
    const std::size_t site = graph_.steps[use].site;
    find_progress(site, scratch_);
    if (scratch_.readers[use - graph_.sites[site].begin] != 0) return;
  }
  release(step);
}

void Values::evict(const RegisterSet& registers) {
  for (std::size_t i = present_.size(); i-- > 0 && held_.intersects(registers);) {
    if (registers_of(present_[i]).intersects(registers)) release(present_[i]);
  }
}

bool Values::evict_farthest(const RegisterSet& registers, std::span<const StepIndex> kept,
                            std::size_t first_site) {
  std::optional<std::pair<StepIndex, StepIndex>> farthest;  // a use, and its value
  for (const StepIndex value : present_) {
    const auto is_same = [&](StepIndex step) { return graph_.steps[step].value == value; };
    if (!registers_of(value).intersects(registers) || std::ranges::any_of(kept, is_same)) continue;
    const std::pair candidate(first_use(value, first_site + 1), value);
    if (!farthest || candidate > *farthest) farthest = candidate;
  }
  if (farthest) release(farthest->second);
  return farthest.has_value();
}

}  // namespace ffmafix::backend
