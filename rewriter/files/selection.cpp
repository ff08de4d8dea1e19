#include "rewriter/files/selection.hpp"

#include <algorithm>

#include "rewriter/isa/arch.hpp"
#include "rewriter/policy/cards.hpp"

namespace ffmafix {
namespace {

std::vector<const Image*> best_of(std::span<const Image> fatbin, ImageKind kind, unsigned card_sm) {
  std::vector<const Image*> best;
  for (const Image& image : fatbin) {
    if (image.kind != kind || !suits(image, card_sm)) continue;
    if (!best.empty() && image.sm > best.front()->sm) best.clear();
    if (best.empty() || image.sm == best.front()->sm) best.push_back(&image);
  }
  return best;
}

/// What one card finds in a fatbin.
class Pick {
 public:
  Pick(std::span<const Image> fatbin, unsigned card_sm)
      : card_sm_(card_sm),
        cubins_(best_cubins(fatbin, card_sm)),
        ptx_(best_ptx(fatbin, card_sm)),
        awaits_lto_(awaits_lto(fatbin)) {}

  bool takes(const Image& image) const {
    if (image.sm == 0) return true;
    if (image.kind == ImageKind::lto_ir || image.kind == ImageKind::unknown) {
      return image.sm <= card_sm_;
    }
    if (!suits(image, card_sm_)) return false;
    // A device link may be for an older architecture than the card's.
    if (image.kind == ImageKind::cubin) return image.relocatable || image.sm == cubins_[0]->sm;
    if (awaits_lto_) return true;
    return cubins_.empty() && (image.kind == ImageKind::tile_ir || image.sm == ptx_->sm);
  }

 private:
  unsigned card_sm_;
  std::vector<const Image*> cubins_;
  const Image* ptx_;
  bool awaits_lto_;
};

}  // namespace

bool suits(const Image& image, unsigned card_sm) {
  if (image.architecture.ends_with('a')) return image.sm == card_sm;
  const bool bound_to_generation =
      image.kind == ImageKind::cubin || image.architecture.ends_with('f');
  return bound_to_generation ? runs_cubin(card_sm, image.sm) : image.sm <= card_sm;
}

std::vector<const Image*> best_cubins(std::span<const Image> fatbin, unsigned card_sm) {
  return best_of(fatbin, ImageKind::cubin, card_sm);
}

const Image* best_ptx(std::span<const Image> fatbin, unsigned card_sm) {
  const Image* best = nullptr;
  for (const Image* image : best_of(fatbin, ImageKind::ptx, card_sm)) {
    if (best == nullptr || image->architecture.size() > best->architecture.size()) best = image;
  }
  return best;
}

bool awaits_lto(std::span<const Image> fatbin) {
  return std::ranges::any_of(fatbin, [](const Image& image) {
    return image.kind == ImageKind::lto_ir && !image.already_linked;
  });
}

std::vector<std::span<const Image>> fatbins_of(std::span<const Image> images) {
  std::vector<std::span<const Image>> fatbins;
  while (!images.empty()) {
    const std::uint8_t* fatbin = images.front().fatbin.data();
    std::size_t count = 1;
    while (fatbin != nullptr && count < images.size() && images[count].fatbin.data() == fatbin) {
      ++count;
    }
    fatbins.push_back(images.first(count));
    images = images.subspan(count);
  }
  return fatbins;
}

Policy narrowed_to(const Policy& policy, const std::set<unsigned>& sms) {
  if (!policy.cards) return policy;
  std::vector<Card> cards = *policy.cards;
  std::erase_if(cards, [&](const Card& card) { return !sms.contains(card.sm); });
  return for_cards(policy, std::move(cards));
}

ImagePolicies::ImagePolicies(std::span<const Image> images, const Policy& policy) {
  for (const std::span<const Image> fatbin : fatbins_of(images)) {
    std::vector<std::set<unsigned>> takers(fatbin.size());
    for (const isa::Arch arch : isa::kArchs) {
      const Pick pick(fatbin, isa::sm_number(arch));
      for (std::size_t i = 0; i < fatbin.size(); ++i) {
        if (pick.takes(fatbin[i])) takers[i].insert(isa::sm_number(arch));
      }
    }
    for (const std::set<unsigned>& sms : takers) {
      auto known = by_takers_.find(sms);
      if (known == by_takers_.end())
        known = by_takers_.emplace(sms, narrowed_to(policy, sms)).first;
      by_image_.emplace_back(known);
    }
  }
}

}  // namespace ffmafix
