#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::container {

enum class Compression { none, lz4, zstd };

/// Tells the images of a file apart, and sorts them by their place in it.
using PayloadId = std::pair<const std::uint8_t*, std::uint64_t>;

/// An image as a file stores it: plain, as a raw LZ4 block or as a zstd frame.
struct Payload {
  ByteView stored;
  Compression compression = Compression::none;
  std::uint64_t size = 0;  ///< once unpacked
  /// Set if `stored` packs several images together: where this one starts once they are unpacked.
  std::optional<std::uint64_t> part_offset;

  PayloadId id() const { return {stored.data(), part_offset.value_or(0)}; }
};

/// A payload that owns its bytes.
struct Packed {
  Bytes stored;
  Compression compression = Compression::none;
  std::uint64_t size = 0;

  Payload view() const { return {stored, compression, size}; }
};

/// A payload that keeps its bytes alive, wherever they are.
struct Held {
  Payload payload;
  std::shared_ptr<const void> owner;

  static Held of(Packed packed) {
    const auto owner = std::make_shared<const Packed>(std::move(packed));
    return {owner->view(), owner};
  }
};

enum class Effort { fast, thorough };

/// Fails unless the payload unpacks to exactly its `size`, and that is within the limit.
Result<Bytes> unpack(const Payload& payload);

Result<Packed> pack(Bytes image, Compression compression, Effort effort = Effort::fast);

/// The first bytes, up to `count`, that a zstd frame at the start of `bytes` unpacks to.
Bytes peek_zstd_frame(ByteView bytes, std::size_t count);

/// The zstd frame at the start of `bytes`, if it is whole and states its size.
std::optional<Payload> whole_zstd_frame(ByteView bytes);

}  // namespace ffmafix::container
