#pragma once

#include <optional>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::container {

enum class Compression { none, lz4, zstd };

/// An image as a file stores it: plain, as a raw LZ4 block or as a zstd frame.
struct Payload {
  ByteView stored;
  Compression compression = Compression::none;
  std::uint64_t size = 0;  ///< once unpacked
};

/// A payload that owns its bytes.
struct Packed {
  Bytes stored;
  Compression compression = Compression::none;
  std::uint64_t size = 0;

  Payload view() const { return {stored, compression, size}; }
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
