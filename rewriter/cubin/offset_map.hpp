#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ffmafix::cubin {

/// Where the places of a code section went when it was rewritten.
class OffsetMap {
 public:
  static constexpr std::uint32_t kInstructionBytes = 16;

  /// For one original instruction.
  struct Entry {
    std::uint32_t start = 0;        ///< of the code that belongs to it, inserted code included
    std::uint32_t instruction = 0;  ///< the instruction itself, or the one that gives its result
    std::uint32_t operand = 0;      ///< the instruction that now has its constant or immediate
  };

  OffsetMap() = default;
  OffsetMap(std::vector<Entry> entries, std::uint32_t new_size)
      : entries_(std::move(entries)), new_size_(new_size) {}

  /// Nothing unless an instruction stood at `old_offset`.
  std::optional<Entry> at(std::uint64_t old_offset) const {
    const std::uint64_t index = old_offset / kInstructionBytes;
    if (old_offset % kInstructionBytes != 0 || index >= entries_.size()) return std::nullopt;
    return entries_[index];
  }

  /// For the ends of ranges. Never decreases; offsets past the end keep their distance from it.
  std::uint64_t boundary(std::uint64_t old_offset) const {
    const std::uint64_t index = old_offset / kInstructionBytes;
    if (index >= entries_.size()) {
      return old_offset - entries_.size() * kInstructionBytes + new_size_;
    }
    return (index == 0 ? 0 : entries_[index].start) + old_offset % kInstructionBytes;
  }

 private:
  std::vector<Entry> entries_;
  std::uint32_t new_size_ = 0;
};

/// A place in a rewritten section that a table names.
struct CodeAddress {
  const OffsetMap* map = nullptr;
  std::uint64_t old_offset = 0;

  /// The new length of the range that runs `old_length` bytes from here.
  std::uint64_t new_length(std::uint64_t old_length) const {
    return map->boundary(old_offset + old_length) - map->boundary(old_offset);
  }
};

}  // namespace ffmafix::cubin
