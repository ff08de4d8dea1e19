#include "rewriter/policy.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/isa/arch.hpp"

namespace ffmafix {

std::string_view name_of(Mode mode) {
  switch (mode) {
    case Mode::safe: return "safe";
    case Mode::exact: return "exact";
    case Mode::split: return "split";
    case Mode::throttled: return "throttled";
  }
  return {};
}

Treatment treatment_of(const Policy& policy, unsigned sm) {
  // A card also runs cubins for the lower minor versions of its generation.
  if (policy.card_sm && (sm / 10 != *policy.card_sm / 10 || sm > *policy.card_sm)) {
    return Treatment::pass;
  }
  if (isa::arch_of(sm)) return Treatment::rewrite;
  const bool allowed = policy.allow_every_sm || std::ranges::count(policy.allowed_sms, sm) != 0;
  return allowed ? Treatment::pass : Treatment::refuse;
}

Failure refuse_architecture(std::string_view name) {
  return fail(
      fmt::format("{} is not supported: ffmafix rewrites sm_70, 75, 80, 86, 89, 90 and 90a", name),
      fmt::format("build for your card's architecture, or let this code through unchanged with "
                  "--ffmafix-allow-arch={0} (ffmafix-nvcc) or --allow-arch {0} (ffmafix)",
                  name));
}

std::string fingerprint(const Policy& policy) {
  std::string text =
      fmt::format("{} ffma={} dp4a={} card={} every={}", name_of(policy.mode), policy.rules.ffma,
                  policy.rules.dp4a, policy.card_sm.value_or(0), policy.allow_every_sm);
  for (const unsigned sm : policy.allowed_sms) text += fmt::format(" allow={}", sm);
  for (const std::string& pattern : policy.exact_kernels) {
    text += fmt::format(" exact={}:{}", pattern.size(), pattern);
  }
  return text;
}

}  // namespace ffmafix
