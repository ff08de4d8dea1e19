#include "wrapper/preload/selection.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/policy/cards.hpp"

namespace ffmafix::preload {
namespace {

std::vector<const Image*> best_of(const std::vector<Image>& images, ImageKind kind,
                                  unsigned device_sm) {
  std::vector<const Image*> best;
  for (const Image& image : images) {
    if (image.kind != kind || !suits(image, device_sm)) continue;
    if (!best.empty() && image.sm > best.front()->sm) best.clear();
    if (best.empty() || image.sm == best.front()->sm) best.push_back(&image);
  }
  return best;
}

}  // namespace

bool suits(const Image& image, unsigned device_sm) {
  if (image.architecture.ends_with('a')) return image.sm == device_sm;
  const bool bound_to_generation =
      image.kind == ImageKind::cubin || image.architecture.ends_with('f');
  return bound_to_generation ? runs_cubin(device_sm, image.sm) : image.sm <= device_sm;
}

Result<bool> needs_rewriting(const Policy& policy, unsigned device_sm) {
  if (policy.cards) return std::ranges::count(*policy.cards, device_sm, &Card::sm) != 0;
  const Treatment treatment = treatment_of(policy, device_sm);
  if (treatment != Treatment::refuse) return treatment == Treatment::rewrite;
  const std::string name = fmt::format("sm_{}", device_sm);
  return fail("a device's architecture " + refuse_architecture(name).value().cause,
              fmt::format("if that card is healthy, add --allow-arch {} or name the other with "
                          "--card; or hide it with CUDA_VISIBLE_DEVICES",
                          name));
}

std::vector<const Image*> best_cubins(const std::vector<Image>& images, unsigned device_sm) {
  return best_of(images, ImageKind::cubin, device_sm);
}

const Image* best_ptx(const std::vector<Image>& images, unsigned device_sm) {
  const Image* best = nullptr;
  for (const Image* image : best_of(images, ImageKind::ptx, device_sm)) {
    if (best == nullptr || image->architecture.size() > best->architecture.size()) best = image;
  }
  return best;
}

}  // namespace ffmafix::preload
