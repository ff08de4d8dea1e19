#include "rewriter/container/fatbin.hpp"

#include <elf.h>

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {
namespace {

constexpr std::uint64_t kHeaderSize = kFatbinSignature.size() + sizeof(std::uint64_t);

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t padded_size;
  std::uint32_t compressed_size;  ///< 0 if plain
  std::uint32_t options_position;
  std::uint16_t minor, major;
  std::uint32_t sm;
  std::uint32_t name_position, name_size;
  std::uint64_t flags;
  std::uint64_t key;            ///< not 0 if the payload is scrambled
  std::uint64_t unpacked_size;  ///< 0 if plain
};
static_assert(sizeof(EntryHeader) == 64);

constexpr std::uint16_t kEntryVersion = 0x0101;
constexpr std::uint16_t kPtxEntry = 1;
constexpr std::uint16_t kCubinEntry = 2;
constexpr std::uint16_t kLtoEntry = 8;

constexpr std::uint64_t kHostFlags = 0x11;  // 64-bit Linux
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::uint64_t kSuffixAFlag = 0x100000;
constexpr std::uint64_t kSuffixFFlag = 0x200000;

Compression compression_of(const EntryHeader& header) {
  if ((header.flags & kZstdFlag) != 0) return Compression::zstd;
  return (header.flags & kLz4Flag) != 0 ? Compression::lz4 : Compression::none;
}

ImageKind kind_of(const EntryHeader& header) {
  if (header.kind == kLtoEntry) return ImageKind::lto_ir;
  const bool unknown_compression =
      header.compressed_size != 0 && compression_of(header) == Compression::none;
  if (header.key != 0 || unknown_compression) return ImageKind::unknown;
  if (header.kind == kCubinEntry) return ImageKind::cubin;
  return header.kind == kPtxEntry ? ImageKind::ptx : ImageKind::unknown;
}

std::string_view suffix_of(const EntryHeader& header) {
  if ((header.flags & kSuffixAFlag) != 0) return "a";
  return (header.flags & kSuffixFFlag) != 0 ? "f" : "";
}

Result<FatbinEntry> read_entry(ByteView bytes) {
  const auto header = load<EntryHeader>(bytes, 0);
  if (!header || header->header_size < sizeof(EntryHeader)) {
    return damaged("fatbin", "an entry's header is too short");
  }
  const auto padded = slice(bytes, header->header_size, header->padded_size);
  if (!padded || header->compressed_size > padded->size()) {
    return damaged("fatbin", "an entry lies outside it");
  }
  const Compression compression = compression_of(*header);
  const Payload payload =
      compression == Compression::none
          ? Payload{*padded, compression, padded->size()}
          : Payload{padded->first(header->compressed_size), compression, header->unpacked_size};
  return FatbinEntry{.kind = kind_of(*header),
                     .sm = header->sm,
                     .suffix = suffix_of(*header),
                     .payload = payload,
                     .header = bytes.first(header->header_size),
                     .whole = bytes.first(header->header_size + padded->size())};
}

/// An entry on its way out.
struct Outgoing {
  EntryHeader header;
  ByteView rest_of_header;
  ByteView contents;
};

Outgoing unchanged(const FatbinEntry& entry) {
  return {*load<EntryHeader>(entry.header, 0), entry.header.subspan(sizeof(EntryHeader)),
          entry.whole.subspan(entry.header.size())};
}

Outgoing with_contents(const FatbinEntry& entry, const Packed& packed) {
  Outgoing outgoing = unchanged(entry);
  EntryHeader& header = outgoing.header;
  const bool plain = packed.compression == Compression::none;
  header.flags &= ~(kLz4Flag | kZstdFlag);
  if (!plain) header.flags |= packed.compression == Compression::lz4 ? kLz4Flag : kZstdFlag;
  header.compressed_size = plain ? 0 : packed.stored.size();
  header.unpacked_size = plain ? 0 : packed.size;
  header.padded_size = align_up(packed.stored.size(), kFatbinAlignment);
  outgoing.contents = packed.stored;
  return outgoing;
}

Rope write_entries(std::vector<Outgoing> entries, std::uint64_t minimum_size) {
  std::uint64_t size = kHeaderSize;
  for (const Outgoing& entry : entries) size += entry.header.header_size + entry.header.padded_size;
  if (size < minimum_size && !entries.empty()) {
    entries.back().header.padded_size += minimum_size - size;
    size = minimum_size;
  }
  Rope rope;
  rope.append_view(as_bytes(kFatbinSignature));
  rope.append_value(size - kHeaderSize);
  for (const Outgoing& entry : entries) {
    rope.append_value(entry.header);
    rope.append_view(entry.rest_of_header);
    rope.append_view(entry.contents);
    rope.append_zeros(entry.header.padded_size - entry.contents.size());
  }
  return rope;
}

}  // namespace

std::string FatbinEntry::architecture() const {
  const std::string_view prefix = kind == ImageKind::ptx      ? "compute"
                                  : kind == ImageKind::lto_ir ? "lto"
                                                              : "sm";
  return fmt::format("{}_{}{}", prefix, sm, suffix);
}

Result<Fatbin> read_fatbin(ByteView bytes) {
  const auto size = load<std::uint64_t>(bytes, kFatbinSignature.size());
  if (!size || !as_text(bytes).starts_with(kFatbinSignature)) {
    return damaged("fatbin", "its header is not that of version 1");
  }
  auto rest = slice(bytes, kHeaderSize, *size);
  if (!rest) return damaged("fatbin", "it ends before its last entry");
  Fatbin fatbin{.bytes = bytes.first(kHeaderSize + *size)};
  while (!rest->empty()) {
    if (fatbin.entries.size() == kMaxImages) return over_limit("images", kMaxImages);
    FFMAFIX_TRY(const FatbinEntry entry, read_entry(*rest));
    fatbin.entries.push_back(entry);
    rest = rest->subspan(entry.whole.size());
  }
  return fatbin;
}

Result<std::vector<Fatbin>> read_fatbins(ByteView bytes) {
  std::vector<Fatbin> fatbins;
  while (true) {
    const std::size_t start = as_text(bytes).find_first_not_of('\0');
    if (start == std::string_view::npos) return fatbins;
    if (fatbins.size() == kMaxImages) return over_limit("fatbins", kMaxImages);
    FFMAFIX_TRY(Fatbin fatbin, read_fatbin(bytes.subspan(start)));
    bytes = bytes.subspan(start + fatbin.bytes.size());
    fatbins.push_back(std::move(fatbin));
  }
}

bool is_edited(const Fatbin& fatbin, const Edits& edits) {
  return std::ranges::any_of(fatbin.entries, [&](const FatbinEntry& entry) {
    return edits.contains(entry.payload.stored.data());
  });
}

Rope write_fatbin(const Fatbin& fatbin, const Edits& edits, std::uint64_t minimum_size) {
  std::vector<Outgoing> entries;
  for (const FatbinEntry& entry : fatbin.entries) {
    const auto edit = edits.find(entry.payload.stored.data());
    if (edit != edits.end() && !edit->second) continue;
    entries.push_back(edit == edits.end() ? unchanged(entry) : with_contents(entry, *edit->second));
  }
  return write_entries(std::move(entries), minimum_size);
}

std::optional<Rope> write_fatbin_in_place(const Fatbin& fatbin, const Edits& edits) {
  Rope rope = write_fatbin(fatbin, edits, fatbin.bytes.size());
  if (rope.size() != fatbin.bytes.size()) return std::nullopt;
  return rope;
}

Bytes make_fatbin(std::span<const ListedCubin> cubins) {
  std::vector<Outgoing> entries;
  for (const ListedCubin& cubin : cubins) {
    const EntryHeader header{.kind = kCubinEntry,
                             .version = kEntryVersion,
                             .header_size = sizeof(EntryHeader),
                             .padded_size = align_up(cubin.bytes.size(), kFatbinAlignment),
                             .minor = load<std::uint8_t>(cubin.bytes, EI_ABIVERSION).value_or(0),
                             .major = 1,
                             .sm = cubin.sm,
                             .flags = kHostFlags | (cubin.specific ? kSuffixAFlag : 0)};
    entries.push_back({header, {}, cubin.bytes});
  }
  return write_entries(std::move(entries), 0).flatten();
}

}  // namespace ffmafix::container
