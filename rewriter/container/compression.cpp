#include "rewriter/container/compression.hpp"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include <memory>

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

constexpr std::uint64_t kBestLz4Ratio = 255;
constexpr int kFastZstdLevel = 3;
constexpr int kThoroughZstdLevel = 15;

using ZstdContext = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

ZstdContext make_zstd_context() {
  ZstdContext context(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context;
}

Failure undecodable() { return damaged("compressed image", "it does not unpack to its size"); }

Result<Bytes> unpack_lz4(const Payload& payload) {
  if (payload.stored.size() > LZ4_MAX_INPUT_SIZE ||
      payload.size > kBestLz4Ratio * payload.stored.size()) {
    return undecodable();
  }
  Bytes image(payload.size);
  const int size =
      LZ4_decompress_safe(as_text(payload.stored).data(), reinterpret_cast<char*>(image.data()),
                          int(payload.stored.size()), int(image.size()));
  if (size != int(image.size())) return undecodable();
  return image;
}

Result<Bytes> unpack_zstd(const Payload& payload) {
  const auto stated = ZSTD_getFrameContentSize(payload.stored.data(), payload.stored.size());
  if (stated != payload.size && stated != ZSTD_CONTENTSIZE_UNKNOWN) return undecodable();
  Bytes image(payload.size);
  const std::size_t size =
      ZSTD_decompress(image.data(), image.size(), payload.stored.data(), payload.stored.size());
  if (size != image.size()) return undecodable();
  return image;
}

/// LZ4 has no stream that drops what it has passed.
Result<Bytes> unpack_lz4_part(const Payload& payload) {
  const std::uint64_t end = *payload.part_offset + payload.size;
  if (end > kMaxUnpackedImageSize) {
    return over_limit("MiB for one unpacked LZ4 block", kMaxUnpackedImageSize / kMebibyte);
  }
  if (payload.stored.size() > LZ4_MAX_INPUT_SIZE || end > kBestLz4Ratio * payload.stored.size()) {
    return undecodable();
  }
  Bytes start(end);
  const int size = LZ4_decompress_safe_partial(as_text(payload.stored).data(),
                                               reinterpret_cast<char*>(start.data()),
                                               int(payload.stored.size()), int(end), int(end));
  if (size != int(end)) return undecodable();
  return Bytes(start.data() + *payload.part_offset, start.data() + end);
}

Result<Bytes> unpack_zstd_part(const Payload& payload) {
  const ZstdContext context = make_zstd_context();
  ZSTD_inBuffer input{payload.stored.data(), payload.stored.size(), 0};
  const auto fill = [&](std::span<std::uint8_t> room) {
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    // One call goes on until the room is full or the frame ends.
    const std::size_t outcome = ZSTD_decompressStream(context.get(), &output, &input);
    return !ZSTD_isError(outcome) && output.pos == output.size;
  };
  Bytes passed(ZSTD_DStreamOutSize());
  for (std::uint64_t left = *payload.part_offset; left != 0;) {
    const std::uint64_t step = std::min<std::uint64_t>(left, passed.size());
    if (!fill(std::span(passed).first(step))) return undecodable();
    left -= step;
  }
  Bytes image(payload.size);
  if (!fill(image)) return undecodable();
  return image;
}

std::optional<Bytes> pack_lz4(ByteView image, Effort effort) {
  const int size = int(image.size());
  Bytes room(LZ4_compressBound(size));
  const char* source = as_text(image).data();
  char* target = reinterpret_cast<char*>(room.data());
  const int used =
      effort == Effort::fast
          ? LZ4_compress_default(source, target, size, int(room.size()))
          : LZ4_compress_HC(source, target, size, int(room.size()), LZ4HC_CLEVEL_DEFAULT);
  if (used <= 0) return std::nullopt;
  return Bytes(room.begin(), room.begin() + used);
}

std::optional<Bytes> pack_zstd(ByteView image, Effort effort) {
  Bytes room(ZSTD_compressBound(image.size()));
  const std::size_t used =
      ZSTD_compress(room.data(), room.size(), image.data(), image.size(),
                    effort == Effort::fast ? kFastZstdLevel : kThoroughZstdLevel);
  if (ZSTD_isError(used)) return std::nullopt;
  return Bytes(room.data(), room.data() + used);
}

}  // namespace

Result<Bytes> unpack(const Payload& payload) {
  if (payload.compression == Compression::none) {
    return Bytes(payload.stored.begin(), payload.stored.end());
  }
  if (payload.size > kMaxUnpackedImageSize) {
    return over_limit("MiB for one unpacked image", kMaxUnpackedImageSize / kMebibyte);
  }
  if (payload.size == 0) return undecodable();
  const bool is_lz4 = payload.compression == Compression::lz4;
  if (payload.part_offset) return is_lz4 ? unpack_lz4_part(payload) : unpack_zstd_part(payload);
  return is_lz4 ? unpack_lz4(payload) : unpack_zstd(payload);
}

Result<Packed> pack(Bytes image, Compression compression, Effort effort) {
  const std::uint64_t size = image.size();
  // What we could not unpack again stays plain.
  if (compression == Compression::none || size > kMaxUnpackedImageSize) {
    return Packed{std::move(image), Compression::none, size};
  }
  auto stored =
      compression == Compression::lz4 ? pack_lz4(image, effort) : pack_zstd(image, effort);
  if (!stored) return fail("there is not enough memory to compress the rewritten code");
  return Packed{std::move(*stored), compression, size};
}

Bytes peek_zstd_frame(ByteView bytes, std::size_t count) {
  const ZstdContext context = make_zstd_context();
  // A frame's header and first block, which is all that has to be read.
  bytes = bytes.first(std::min<std::size_t>(bytes.size(), 2 * ZSTD_BLOCKSIZE_MAX));
  Bytes start(count);
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  ZSTD_outBuffer output{start.data(), start.size(), 0};
  const std::size_t outcome = ZSTD_decompressStream(context.get(), &output, &input);
  start.resize(ZSTD_isError(outcome) ? 0 : output.pos);
  return start;
}

std::optional<Payload> whole_zstd_frame(ByteView bytes) {
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR) return std::nullopt;
  const std::size_t stored = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_isError(stored)) return std::nullopt;
  return Payload{bytes.first(stored), Compression::zstd, size};
}

}  // namespace ffmafix::container
