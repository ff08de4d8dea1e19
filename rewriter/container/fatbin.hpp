#pragma once

#include <map>
#include <string>
#include <vector>

#include "rewriter/container/compression.hpp"
#include "rewriter/container/rope.hpp"

namespace ffmafix::container {

/// A fatbin starts with its magic number, version and header size.
inline constexpr std::string_view kFatbinSignature{"\x50\xed\x55\xba\x01\x00\x10\x00", 8};
inline constexpr std::uint64_t kFatbinAlignment = 8;

/// What a host program hands to the CUDA runtime for each of its fatbins.
struct FatbinWrapper {
  static constexpr std::uint32_t kMagic = 0x466243b1;
  static constexpr std::uint32_t kDeviceLinkVersion = 2;

  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t fatbin;  ///< an address
  std::uint64_t inputs;  ///< of a device link: the address of a null-terminated list of fatbins
};

enum class ImageKind { cubin, ptx, lto_ir, unknown };

struct FatbinEntry {
  ImageKind kind = ImageKind::unknown;
  unsigned sm = 0;
  std::string_view suffix;  ///< "", "a" or "f"
  Payload payload;
  ByteView header;
  ByteView whole;  ///< header, payload and padding

  /// "sm_90a", "compute_80" or "lto_80"
  std::string architecture() const;
};

struct Fatbin {
  ByteView bytes;
  std::vector<FatbinEntry> entries;
};

/// Reads the fatbin at the start of `bytes`, which may go on after it.
Result<Fatbin> read_fatbin(ByteView bytes);

/// Reads fatbins that stand back to back, with nothing but zeros between and after them.
Result<std::vector<Fatbin>> read_fatbins(ByteView bytes);

/// New contents for images, by the address of their stored bytes. Nothing removes an entry.
using Edits = std::map<const std::uint8_t*, std::optional<Packed>>;

bool is_edited(const Fatbin& fatbin, const Edits& edits);

/// The edited fatbin, with its last entry padded to bring it to `minimum_size`.
Rope write_fatbin(const Fatbin& fatbin, const Edits& edits, std::uint64_t minimum_size = 0);

/// The edited fatbin at exactly its old size, if it is not larger.
std::optional<Rope> write_fatbin_in_place(const Fatbin& fatbin, const Edits& edits);

struct ListedCubin {
  unsigned sm = 0;
  bool specific = false;  ///< the suffix `a`
  ByteView bytes;
};

/// A new fatbin of uncompressed cubins.
Bytes make_fatbin(std::span<const ListedCubin> cubins);

}  // namespace ffmafix::container
