#include "rewriter/container/fatbin.hpp"

#include <elf.h>

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/container/limits.hpp"
#include "rewriter/container/tile_ir.hpp"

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

/// A part of an entry's header.
struct Extent {
  std::uint32_t position, size;
};

/// Follows the header of a concatenated entry, and leads a header for each of its images. In those,
/// `header_size` is where the image starts in the unpacked payload.
struct ImageTable {
  std::uint32_t count;
  std::uint32_t size;  ///< with the headers
};

constexpr std::uint16_t kEntryVersion = 0x0101;
constexpr std::uint16_t kPtxEntry = 1;
constexpr std::uint16_t kCubinEntry = 2;
constexpr std::uint16_t kLtoEntry = 8;
constexpr std::uint16_t kTileIrEntry = 0x80;
constexpr std::uint16_t kConcatenatedEntry = 0x100;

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
  switch (header.kind) {
    case kCubinEntry: return ImageKind::cubin;
    case kPtxEntry: return ImageKind::ptx;
    case kTileIrEntry: return ImageKind::tile_ir;
    default: return ImageKind::unknown;
  }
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

/// The header at the start of `table`. It does not state its size, and ends after its last text.
std::optional<ByteView> leading_image_header(ByteView table) {
  const auto header = load<EntryHeader>(table, 0);
  if (!header) return std::nullopt;
  const auto end_of = [](Extent text) {
    return align_up(std::uint64_t{text.position} + text.size + 1, kFatbinAlignment);
  };
  std::uint64_t size = sizeof(EntryHeader);
  size = std::max(size, end_of({header->name_position, header->name_size}));
  if (header->options_position != 0) {
    const auto options = load<Extent>(table, header->options_position);
    if (!options) return std::nullopt;
    size = std::max({size, header->options_position + sizeof(Extent), end_of(*options)});
  }
  return slice(table, 0, size);
}

/// The images of a concatenated entry; nothing unless they account for all its bytes.
std::optional<std::vector<FatbinEntry>> concatenated_images(const FatbinEntry& entry) {
  const EntryHeader outer = *load<EntryHeader>(entry.header, 0);
  ByteView rest = entry.header.subspan(sizeof(EntryHeader));
  const auto table = load<ImageTable>(rest, 0);
  if (outer.kind != kConcatenatedEntry || outer.key != 0 ||
      entry.payload.compression == Compression::none || !table || table->size != rest.size() ||
      table->count == 0 || table->count > kMaxConcatenatedImages) {
    return std::nullopt;
  }
  rest = rest.subspan(sizeof(ImageTable));
  std::vector<FatbinEntry> images;
  std::uint64_t offset = 0;
  while (images.size() < table->count) {
    const std::optional<ByteView> bytes = leading_image_header(rest);
    if (!bytes) return std::nullopt;
    const EntryHeader header = *load<EntryHeader>(*bytes, 0);
    const ImageKind kind = kind_of(header);
    if ((kind != ImageKind::cubin && !is_jit_source(kind)) ||
        compression_of(header) != Compression::none || header.header_size != offset ||
        header.padded_size == 0 || header.padded_size > entry.payload.size - offset) {
      return std::nullopt;
    }
    const Payload part{entry.payload.stored, entry.payload.compression, header.padded_size, offset};
    images.push_back({kind, header.sm, suffix_of(header), part, *bytes, entry.whole});
    offset += header.padded_size;
    rest = rest.subspan(bytes->size());
  }
  if (!rest.empty() || offset != entry.payload.size) return std::nullopt;
  return images;
}

/// An entry on its way out.
struct Outgoing {
  EntryHeader header;
  ByteView rest_of_header;
  Rope contents;
};

Outgoing unchanged(const FatbinEntry& entry) {
  const EntryHeader header = *load<EntryHeader>(entry.whole, 0);
  Outgoing outgoing{header, entry.whole.first(header.header_size).subspan(sizeof(EntryHeader))};
  outgoing.contents.append_view(entry.whole.subspan(header.header_size));
  return outgoing;
}

Outgoing with_contents(Outgoing outgoing, const Payload& packed) {
  EntryHeader& header = outgoing.header;
  header.header_size = sizeof(EntryHeader) + outgoing.rest_of_header.size();
  const bool plain = packed.compression == Compression::none;
  header.flags &= ~(kLz4Flag | kZstdFlag);
  if (!plain) header.flags |= packed.compression == Compression::lz4 ? kLz4Flag : kZstdFlag;
  header.compressed_size = plain ? 0 : packed.stored.size();
  header.unpacked_size = plain ? 0 : packed.size;
  header.padded_size = align_up(packed.stored.size(), kFatbinAlignment);
  outgoing.contents.append_view(packed.stored);
  return outgoing;
}

Outgoing header_of(const FatbinEntry& entry) {
  return {*load<EntryHeader>(entry.header, 0), entry.header.subspan(sizeof(EntryHeader))};
}

Outgoing cubin_header(unsigned sm, bool specific, std::uint8_t abi_version) {
  return {{.kind = kCubinEntry,
           .version = kEntryVersion,
           .minor = abi_version,
           .major = 1,
           .sm = sm,
           .flags = kHostFlags | (specific ? kSuffixAFlag : 0)}};
}

/// An image of a concatenated entry, as an entry of its own.
Result<Outgoing> separated(const FatbinEntry& image) {
  FFMAFIX_TRY(Bytes contents, unpack(image.payload));
  FFMAFIX_TRY(Packed packed, pack(std::move(contents), image.payload.compression));
  Outgoing outgoing = with_contents(header_of(image), packed.view());
  outgoing.contents = {};
  outgoing.contents.append_owned(std::move(packed.stored));
  return outgoing;
}

/// Whether an edit concerns any of the images that are stored together with this one.
bool shares_an_edit(const FatbinEntry& image, const Edits& edits) {
  const auto edit = edits.lower_bound({image.payload.stored.data(), 0});
  return edit != edits.end() && edit->first.first == image.payload.stored.data();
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
  for (Outgoing& entry : entries) {
    const std::uint64_t padding = entry.header.padded_size - entry.contents.size();
    rope.append_value(entry.header);
    rope.append_view(entry.rest_of_header);
    rope.append_rope(std::move(entry.contents));
    rope.append_zeros(padding);
  }
  return rope;
}

}  // namespace

std::string FatbinEntry::architecture() const {
  if (kind == ImageKind::unknown && sm == 0) return "";
  const std::string_view prefix = is_jit_source(kind)         ? "compute"
                                  : kind == ImageKind::lto_ir ? "lto"
                                                              : "sm";
  return fmt::format("{}_{}{}", prefix, sm, suffix);
}

std::string_view FatbinEntry::options() const {
  const std::uint32_t position = load<EntryHeader>(header, 0)->options_position;
  const auto text = position == 0 ? std::nullopt : load<Extent>(header, position);
  return text ? as_text(slice(header, text->position, text->size).value_or(ByteView())) : "";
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
    if (fatbin.entries.size() >= kMaxImages) return over_limit("images", kMaxImages);
    FFMAFIX_TRY(const FatbinEntry entry, read_entry(*rest));
    // A concatenated entry that we cannot take apart stays one image of an unknown kind.
    for (const FatbinEntry& image : concatenated_images(entry).value_or(std::vector{entry})) {
      fatbin.entries.push_back(image);
    }
    rest = rest->subspan(entry.whole.size());
  }
  return fatbin;
}

bool has_first_entry(ByteView bytes) {
  const auto header = load<EntryHeader>(bytes, kHeaderSize);
  return header && header->version == kEntryVersion;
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
  return std::ranges::any_of(
      fatbin.entries, [&](const FatbinEntry& entry) { return edits.contains(entry.payload.id()); });
}

Result<Rope> write_fatbin(const Fatbin& fatbin, const Edits& edits, std::uint64_t minimum_size) {
  const Edit none;
  std::vector<Outgoing> entries;
  for (const FatbinEntry& entry : fatbin.entries) {
    const auto found = edits.find(entry.payload.id());
    const Edit& edit = found == edits.end() ? none : found->second;
    for (const AddedCubin& cubin : edit.added) {
      entries.push_back(with_contents(cubin_header(cubin.sm, cubin.specific, cubin.abi_version),
                                      cubin.contents.payload));
    }
    if (edit.removes) continue;
    if (edit.contents) {
      entries.push_back(with_contents(header_of(entry), edit.contents->payload));
    } else if (entry.payload.part_offset && shares_an_edit(entry, edits)) {
      FFMAFIX_TRY(entries.emplace_back(), separated(entry));
    } else if (entry.payload.part_offset.value_or(0) == 0) {
      entries.push_back(unchanged(entry));
    }
  }
  return write_entries(std::move(entries), minimum_size);
}

Result<std::optional<Rope>> write_fatbin_in_place(const Fatbin& fatbin, const Edits& edits) {
  FFMAFIX_TRY(Rope rope, write_fatbin(fatbin, edits, fatbin.bytes.size()));
  if (rope.size() != fatbin.bytes.size()) return std::nullopt;
  return rope;
}

Bytes make_fatbin(std::span<const ListedCubin> cubins) {
  std::vector<Outgoing> entries;
  for (const ListedCubin& cubin : cubins) {
    const auto abi_version = load<std::uint8_t>(cubin.bytes, EI_ABIVERSION).value_or(0);
    entries.push_back(with_contents(cubin_header(cubin.sm, cubin.specific, abi_version),
                                    {cubin.bytes, Compression::none, cubin.bytes.size()}));
  }
  return write_entries(std::move(entries), 0).flatten();
}

Bytes make_tile_ir_fatbin(unsigned sm, ByteView tile_ir) {
  const auto version = [&](std::uint64_t part) {
    return load<std::uint8_t>(tile_ir, kTileIrSignature.size() + part).value_or(0);
  };
  std::vector<Outgoing> entries(1);
  entries[0].header = {.kind = kTileIrEntry,
                       .version = kEntryVersion,
                       .header_size = sizeof(EntryHeader),
                       .padded_size = align_up(tile_ir.size(), kFatbinAlignment),
                       .major = std::uint16_t(version(0) << 8 | version(1)),
                       .sm = sm,
                       .flags = kHostFlags};
  entries[0].contents.append_view(tile_ir);
  return write_entries(std::move(entries), 0).flatten();
}

Bytes join_fatbins(std::span<const Bytes> fatbins) {
  Bytes joined = write_entries({}, 0).flatten();
  for (const ByteView fatbin : fatbins) append_bytes(joined, fatbin.subspan(kHeaderSize));
  store(joined, kFatbinSignature.size(), std::uint64_t{joined.size() - kHeaderSize});
  return joined;
}

}  // namespace ffmafix::container
