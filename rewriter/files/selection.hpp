#pragma once

#include <map>
#include <set>
#include <span>

#include "rewriter/files/device_code.hpp"

// Which image of a fatbin the driver takes for a card.

namespace ffmafix {

/// Whether a card can run this cubin, or have this PTX compiled.
bool suits(const Image& image, unsigned card_sm);

/// The cubins of a fatbin among which the driver would choose for a card: those of the highest
/// architecture that it runs, with and without a suffix.
std::vector<const Image*> best_cubins(std::span<const Image> fatbin, unsigned card_sm);

/// The PTX of the highest architecture that compiles for a card, or null.
const Image* best_ptx(std::span<const Image> fatbin, unsigned card_sm);

/// Whether a program may still hand the fatbin to the linker, for link-time optimisation.
bool awaits_lto(std::span<const Image> fatbin);

/// Cuts a file's images into fatbins. An image outside any stands alone.
std::vector<std::span<const Image>> fatbins_of(std::span<const Image> images);

/// `policy` with only those of its cards whose architecture is among `sms`.
Policy narrowed_to(const Policy& policy, const std::set<unsigned>& sms);

/// For each image of a file, the policy of the named cards that would take it from its fatbin.
class ImagePolicies {
 public:
  ImagePolicies(std::span<const Image> images, const Policy& policy);

  const Policy& operator[](std::size_t index) const { return by_image_[index]->second; }
  /// The supported cards that would take it. All of them, for an image outside a fatbin.
  const std::set<unsigned>& takers(std::size_t index) const { return by_image_[index]->first; }

 private:
  using ByTakers = std::map<std::set<unsigned>, Policy>;

  ByTakers by_takers_;
  std::vector<ByTakers::const_iterator> by_image_;
};

}  // namespace ffmafix
