#pragma once

#include <span>
#include <utility>
#include <vector>

#include "rewriter/support/bytes.hpp"

namespace ffmafix::emulator {

/// The upper half of an address names a region, and the lower half is an offset in it. So every
/// access is checked against its own buffer or section.
constexpr std::uint32_t region_of(std::uint64_t address) { return address >> 32; }
constexpr std::uint32_t offset_of(std::uint64_t address) { return std::uint32_t(address); }
constexpr std::uint64_t address_in(std::uint64_t region, std::uint64_t offset = 0) {
  return (region << 32) + offset;
}

inline constexpr std::uint32_t kSharedWindow = 1, kLocalWindow = 2;
/// Holds the functions that the driver supplies; the offset is the index of their symbol.
inline constexpr std::uint32_t kDriverRegion = 3;
/// The cubin's sections follow in order, then the launch's buffers, then what malloc hands out.
inline constexpr std::uint32_t kFirstSectionRegion = 4;

/// `size` bytes from `offset` on; empty if they leave `bytes`.
inline std::span<std::uint8_t> part_of(std::span<std::uint8_t> bytes, std::uint64_t offset,
                                       std::size_t size) {
  return slice(bytes, offset, size) ? bytes.subspan(offset, size) : std::span<std::uint8_t>();
}

/// What all blocks share.
class Memory {
 public:
  /// Returns the address of the new region.
  std::uint64_t add(Bytes contents) {
    size_ += contents.size() + sizeof(Bytes);
    regions_.push_back(std::move(contents));
    return address_in(regions_.size() - 1);
  }
  /// Removes the contents of the region around `address`, which makes later accesses fail.
  Bytes take(std::uint64_t address) {
    if (region_of(address) >= regions_.size()) return {};
    size_ -= regions_[region_of(address)].size();
    return std::exchange(regions_[region_of(address)], {});
  }
  /// The whole region around `address`.
  std::span<std::uint8_t> region(std::uint64_t address) {
    if (region_of(address) >= regions_.size()) return {};
    return regions_[region_of(address)];
  }
  std::uint64_t size() const { return size_; }

 private:
  std::vector<Bytes> regions_{kFirstSectionRegion};
  std::uint64_t size_ = 0;
};

}  // namespace ffmafix::emulator
