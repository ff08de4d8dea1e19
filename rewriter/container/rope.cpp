#include "rewriter/container/rope.hpp"

#include <algorithm>

namespace ffmafix::container {

Rope Rope::of_zeros(std::uint64_t count) {
  Rope rope;
  rope.append_zeros(count);
  return rope;
}

void Rope::append_view(ByteView bytes) {
  if (bytes.empty()) return;
  parts_.push_back(bytes);
  size_ += bytes.size();
}

void Rope::append_owned(Bytes bytes) { append_view(owned_.emplace_back(std::move(bytes))); }

void Rope::append_zeros(std::uint64_t count) {
  static constexpr std::uint8_t kZeros[1 << 16] = {};
  while (count > 0) {
    const std::uint64_t step = std::min<std::uint64_t>(count, sizeof(kZeros));
    append_view(ByteView(kZeros, step));
    count -= step;
  }
}

void Rope::append_rope(Rope other) {
  for (const ByteView part : other.parts_) append_view(part);
  for (Bytes& bytes : other.owned_) owned_.push_back(std::move(bytes));
}

Bytes Rope::flatten() const {
  Bytes bytes;
  bytes.reserve(size_);
  for (const ByteView part : parts_) append_bytes(bytes, part);
  return bytes;
}

std::optional<Rope> spliced(ByteView original, std::vector<Splice> splices) {
  // An insertion comes before a replacement at the same offset.
  std::sort(splices.begin(), splices.end(), [](const Splice& a, const Splice& b) {
    return std::pair(a.offset, a.removed) < std::pair(b.offset, b.removed);
  });
  Rope rope;
  std::uint64_t position = 0;
  for (Splice& splice : splices) {
    if (splice.offset < position || !slice(original, splice.offset, splice.removed)) return {};
    rope.append_view(original.subspan(position, splice.offset - position));
    rope.append_rope(std::move(splice.contents));
    position = splice.offset + splice.removed;
  }
  rope.append_view(original.subspan(position));
  return rope;
}

}  // namespace ffmafix::container
