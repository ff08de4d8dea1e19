#include "wrapper/preload/jit_options.hpp"

#include <algorithm>

namespace ffmafix::preload {
namespace {

constexpr std::initializer_list<JitOption> kAnsweredOptions = {
    JitOption::threads_per_block, JitOption::wall_time, JitOption::info_log,
    JitOption::info_log_size,     JitOption::error_log, JitOption::error_log_size};

}  // namespace

std::optional<std::uintptr_t> JitOptions::find(JitOption name) const {
  const JitOption* found = std::find(names, names + count, name);
  if (found == names + count) return std::nullopt;
  return reinterpret_cast<std::uintptr_t>(values[found - names]);
}

JitOptionList::JitOptionList(JitOptions given, std::initializer_list<JitOption> left_out) {
  for (unsigned i = 0; i < given.count; ++i) {
    if (std::ranges::count(left_out, given.names[i]) == 0) add(given.names[i], given.values[i]);
  }
}

void JitOptionList::add(JitOption name, void* value) {
  names_.push_back(name);
  values_.push_back(value);
}

JitOptions JitOptionList::view() {
  return {unsigned(names_.size()), names_.data(), values_.data()};
}

void JitOptionList::answer(JitOptions given) const {
  for (std::size_t ours = 0; ours < names_.size(); ++ours) {
    if (std::ranges::count(kAnsweredOptions, names_[ours]) == 0) continue;
    for (unsigned i = 0; i < given.count; ++i) {
      if (given.names[i] == names_[ours] && given.values[i] != values_[ours]) {
        given.values[i] = values_[ours];
      }
    }
  }
}

bool prefers_ptx(JitOptions options) {
  constexpr std::uint32_t kPreferPtx = 0;
  const auto strategy = options.find(JitOption::fallback_strategy);
  return strategy && std::uint32_t(*strategy) == kPreferPtx;
}

JitOptionList options_for_substitute(JitOptions given, bool compiled) {
  JitOptionList options(given, {JitOption::target});
  return compiled ? JitOptionList(options.view(), kAnsweredOptions) : options;
}

}  // namespace ffmafix::preload
