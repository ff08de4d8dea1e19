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

enum class ImageKind { cubin, ptx, tile_ir, lto_ir, unknown };

/// Whether it is PTX or Tile IR, which the driver compiles if it finds no cubin for the card.
constexpr bool is_jit_source(ImageKind kind) {
  return kind == ImageKind::ptx || kind == ImageKind::tile_ir;
}

/// One image of a fatbin. Under nvcc's `--concat`, several share one stored entry.
struct FatbinEntry {
  ImageKind kind = ImageKind::unknown;
  unsigned sm = 0;
  std::string_view suffix;  ///< "", "a" or "f"
  Payload payload;
  ByteView header;  ///< the image's own
  ByteView whole;   ///< the stored entry: header, payload and padding

  /// "sm_90a", "compute_80" or "lto_80"; "" for an unknown entry that names none.
  std::string architecture() const;
  /// Of PTX: the options of ptxas with which the driver compiles it.
  std::string_view options() const;
};

struct Fatbin {
  ByteView bytes;
  std::vector<FatbinEntry> entries;
};

/// Reads the fatbin at the start of `bytes`, which may go on after it.
Result<Fatbin> read_fatbin(ByteView bytes);

/// Whether a header of an entry follows the signature, which programs also hold as a mere constant.
bool has_first_entry(ByteView bytes);

/// Reads fatbins that stand back to back, with nothing but zeros between and after them.
Result<std::vector<Fatbin>> read_fatbins(ByteView bytes);

struct AddedCubin {
  unsigned sm = 0;
  bool specific = false;         ///< the suffix `a`
  std::uint8_t abi_version = 0;  ///< of its ELF header
  Held contents;
};

/// What becomes of one image.
struct Edit {
  std::optional<Held> contents;  ///< nothing keeps the old ones
  bool removes = false;
  std::vector<AddedCubin> added;  ///< new entries before it
};

using Edits = std::map<PayloadId, Edit>;

bool is_edited(const Fatbin& fatbin, const Edits& edits);

/// The edited fatbin, with its last entry padded to bring it to `minimum_size`. A concatenated
/// entry with an edit becomes an ordinary entry for each image, which every driver reads.
Result<Rope> write_fatbin(const Fatbin& fatbin, const Edits& edits, std::uint64_t minimum_size = 0);

/// The edited fatbin at exactly its old size, if it is not larger.
Result<std::optional<Rope>> write_fatbin_in_place(const Fatbin& fatbin, const Edits& edits);

struct ListedCubin {
  unsigned sm = 0;
  bool specific = false;  ///< the suffix `a`
  ByteView bytes;
};

/// A new fatbin of uncompressed cubins.
Bytes make_fatbin(std::span<const ListedCubin> cubins);

/// A new fatbin of one module of Tile IR.
Bytes make_tile_ir_fatbin(unsigned sm, ByteView tile_ir);

/// One fatbin with the entries of several valid ones, byte for byte.
Bytes join_fatbins(std::span<const Bytes> fatbins);

}  // namespace ffmafix::container
