#include "rewriter/container/tile_ir.hpp"

#include <bitset>

namespace ffmafix::container {
namespace {

/// The signature, the major and minor version, and a tag of two bytes.
constexpr std::uint64_t kTileIrHeaderSize = kTileIrSignature.size() + 4;
/// The major version is the toolkit's.
constexpr std::uint8_t kFirstMajorVersion = 13, kLastMajorVersion = 31;

// A section starts with its id.
constexpr std::uint8_t kEndOfModule = 0;
constexpr std::uint8_t kFunctionTable = 2;
constexpr std::uint8_t kLastKnownSection = 7;
constexpr std::uint8_t kHasAlignment = 0x80;

/// Reads a LEB128 number of at most 35 bits, and moves `at` past it.
std::optional<std::uint64_t> read_varint(ByteView bytes, std::uint64_t& at) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const auto byte = load<std::uint8_t>(bytes, at++);
    if (!byte) break;
    value |= std::uint64_t(*byte & 0x7f) << shift;
    if ((*byte & 0x80) == 0) return value;
  }
  return std::nullopt;
}

}  // namespace

bool has_tile_ir_version(ByteView bytes) {
  const std::uint8_t major = load<std::uint8_t>(bytes, kTileIrSignature.size()).value_or(0);
  return as_text(bytes).starts_with(kTileIrSignature) && major >= kFirstMajorVersion &&
         major <= kLastMajorVersion;
}

std::optional<TileIr> leading_tile_ir(ByteView bytes) {
  if (!has_tile_ir_version(bytes)) return std::nullopt;
  bool has_code = false;
  std::bitset<kHasAlignment> seen;
  for (std::uint64_t at = kTileIrHeaderSize; const auto lead = load<std::uint8_t>(bytes, at++);) {
    if (*lead == kEndOfModule) return TileIr{bytes.first(at), has_code};
    const std::uint8_t id = *lead & ~kHasAlignment;
    const auto size = read_varint(bytes, at);
    const auto alignment = (*lead & kHasAlignment) != 0 ? read_varint(bytes, at) : 1;
    if (!size || !alignment || seen[id]) break;
    seen[id] = true;
    at = align_up(at, *alignment);
    const auto section = slice(bytes, at, *size);
    if (!section) break;
    // The table starts with the number of functions.
    const bool has_functions = id == kFunctionTable && load<std::uint8_t>(*section, 0) != 0;
    has_code = has_code || has_functions || id > kLastKnownSection;
    at += *size;
  }
  return std::nullopt;
}

}  // namespace ffmafix::container
