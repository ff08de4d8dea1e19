#include "wrapper/preload/selection.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "wrapper/preload/messages.hpp"

namespace ffmafix::preload {

Result<bool> needs_rewriting(const Policy& policy, unsigned device_sm) {
  if (policy.cards) return std::ranges::count(*policy.cards, device_sm, &Card::sm) != 0;
  const Treatment treatment = treatment_of(policy, device_sm);
  if (passes_with_note(policy, device_sm)) {
    say("note: ", {fmt::format("a device's architecture sm_{} is not supported, and its code "
                               "passes as it is",
                               device_sm)});
  }
  if (treatment != Treatment::refuse) return treatment == Treatment::rewrite;
  const std::string name = fmt::format("sm_{}", device_sm);
  return fail("a device's architecture " + refuse_architecture(name).value().cause,
              fmt::format("if that card is healthy, add --allow-arch {} or name the other with "
                          "--card; or hide it with CUDA_VISIBLE_DEVICES",
                          name));
}

}  // namespace ffmafix::preload
