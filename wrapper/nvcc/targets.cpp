#include "wrapper/nvcc/targets.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "rewriter/files/device_code.hpp"
#include "rewriter/policy/cards.hpp"

namespace ffmafix::nvcc {
namespace {

/// Cubins for these run on every supported card: sm_86 and sm_89 take sm_80's.
constexpr unsigned kGenerations[] = {70, 75, 80, 90};

bool has_cubin(const Card& card, const std::vector<std::string>& cubins) {
  return std::ranges::any_of(
      cubins, [&](const std::string& target) { return runs_cubin(card.sm, sm_of(target)); });
}

}  // namespace

unsigned sm_of(const std::string& target) { return std::strtoul(target.c_str(), nullptr, 10); }

bool is_dangerous_ptx(const Policy& policy, const std::string& target) {
  return concerns(policy, ImageKind::ptx, sm_of(target));
}

bool serves_named_cards(const Policy& policy, const std::vector<std::string>& cubins,
                        const std::string& ptx) {
  return policy.cards && std::ranges::all_of(*policy.cards, [&](const Card& card) {
           return card.sm < sm_of(ptx) || has_cubin(card, cubins);
         });
}

bool is_shadowed(const Policy& policy, const std::vector<std::string>& cubins,
                 const std::string& target) {
  const auto has_newer = [&](const Card& card) {
    return std::ranges::any_of(cubins, [&](const std::string& other) {
      return sm_of(other) > sm_of(target) && runs_cubin(card.sm, sm_of(other));
    });
  };
  return policy.cards && treatment_of(policy, sm_of(target)) == Treatment::rewrite &&
         std::ranges::all_of(*policy.cards, [&](const Card& card) {
           return !runs_cubin(card.sm, sm_of(target)) || has_newer(card);
         });
}

std::vector<MissingCubin> missing_cubins(const Policy& policy, Coverage coverage) {
  std::vector<MissingCubin> missing;
  const auto want = [&](const std::string& ptx, const std::string& target) {
    if (std::ranges::count(coverage.cubins, sm_of(target), sm_of) != 0) return;
    coverage.cubins.push_back(target);
    missing.push_back({ptx, target});
  };

  // The newest PTX first, as the driver would choose.
  std::ranges::stable_sort(coverage.ptx, std::greater{}, sm_of);
  for (const std::string& ptx : coverage.ptx) {
    if (is_dangerous_ptx(policy, ptx)) want(ptx, ptx);
    if (policy.cards) {
      for (const Card& card : *policy.cards) {
        if (sm_of(ptx) <= card.sm && !has_cubin(card, coverage.cubins))
          want(ptx, std::to_string(card.sm));
      }
    } else if (coverage.for_any_card || passes_with_note(policy, sm_of(ptx))) {
      for (const unsigned sm : kGenerations) {
        if (sm > sm_of(ptx)) want(ptx, std::to_string(sm));
      }
    }
  }
  return missing;
}

}  // namespace ffmafix::nvcc
