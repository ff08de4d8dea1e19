#pragma once

#include <vector>

#include "rewriter/support/bytes.hpp"

namespace ffmafix::container {

/// A file in the making, as parts that mostly point into its original. That keeps a large library
/// out of the heap. Whatever was appended as a view must outlive the rope.
class Rope {
 public:
  Rope() = default;
  Rope(Rope&&) = default;
  Rope& operator=(Rope&&) = default;

  static Rope of_zeros(std::uint64_t count);
  template <class T>
  static Rope of_value(const T& value) {
    Rope rope;
    rope.append_value(value);
    return rope;
  }

  void append_view(ByteView bytes);
  void append_owned(Bytes bytes);
  void append_zeros(std::uint64_t count);
  void append_rope(Rope other);
  template <class T>
  void append_value(const T& value) {
    Bytes bytes;
    append(bytes, value);
    append_owned(std::move(bytes));
  }

  std::uint64_t size() const { return size_; }
  std::span<const ByteView> parts() const { return parts_; }
  Bytes flatten() const;

 private:
  std::vector<ByteView> parts_;
  std::vector<Bytes> owned_;
  std::uint64_t size_ = 0;
};

/// Puts `contents` in the place of `removed` bytes at `offset`.
struct Splice {
  std::uint64_t offset = 0;
  std::uint64_t removed = 0;
  Rope contents;
};

/// A splice that overwrites one value.
template <class T>
Splice overwrite(std::uint64_t offset, const T& value) {
  return {offset, sizeof(T), Rope::of_value(value)};
}

/// `original` after the splices; nothing if two of them overlap or one leaves it.
std::optional<Rope> spliced(ByteView original, std::vector<Splice> splices);

/// Where `part` starts in `whole`, of which it is a subspan.
inline std::uint64_t offset_in(ByteView whole, ByteView part) { return part.data() - whole.data(); }

}  // namespace ffmafix::container
