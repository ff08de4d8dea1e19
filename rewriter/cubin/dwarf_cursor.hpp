#pragma once

#include "rewriter/support/bytes.hpp"

namespace ffmafix::cubin {

/// Reads DWARF's numbers in sequence. Past the end it gives zeros and remembers the failure.
class DwarfCursor {
 public:
  explicit DwarfCursor(ByteView bytes, std::uint64_t position = 0) : bytes_(bytes) {
    skip(position);
  }

  std::uint64_t position() const { return position_; }
  bool failed() const { return failed_; }
  bool before(std::uint64_t end) const { return !failed_ && position_ < end; }

  void skip(std::uint64_t count) {
    failed_ = failed_ || count > bytes_.size() - position_;
    position_ = failed_ ? bytes_.size() : position_ + count;
  }

  /// An unsigned number of at most 8 bytes.
  std::uint64_t fixed(unsigned size) {
    std::uint64_t value = 0;
    skip(size);
    if (!failed_) std::memcpy(&value, bytes_.data() + position_ - size, size);
    return value;
  }

  /// An unsigned LEB128 number; also skips a signed one.
  std::uint64_t variable() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = fixed(1);
      if (shift < 64) value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  std::string_view text() {
    const std::string_view found = load_string(bytes_, position_).value_or(as_text(bytes_));
    skip(found.size() + 1);
    return found;
  }

  struct Unit {
    std::uint64_t end;
    unsigned offset_size;  ///< 4, or 8 in 64-bit DWARF
  };

  /// Reads the length that starts a unit.
  Unit unit() {
    std::uint64_t length = fixed(4);
    const unsigned offset_size = length == 0xffffffff ? 8 : 4;
    if (offset_size == 8) length = fixed(8);
    failed_ = failed_ || length > bytes_.size() - position_;
    return {failed_ ? bytes_.size() : position_ + length, offset_size};
  }

 private:
  ByteView bytes_;
  std::uint64_t position_ = 0;
  bool failed_ = false;
};

/// Overwrites `size` bytes with `value`, or says that it does not fit.
inline bool store_fixed(Bytes& bytes, std::uint64_t position, unsigned size, std::uint64_t value) {
  if (!slice(bytes, position, size) || (size < 8 && value >> 8 * size != 0)) return false;
  std::memcpy(bytes.data() + position, &value, size);
  return true;
}

}  // namespace ffmafix::cubin
