#include "rewriter/container/scan.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "rewriter/container/elf_file.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/container/limits.hpp"
#include "rewriter/container/tile_ir.hpp"

namespace ffmafix::container {
namespace {

/// Looks at what starts at `at`, and records it if it is device code. Returns where the search goes
/// on, or nothing for a lead that took work and came to nothing.
using Examiner = std::optional<std::size_t> (*)(ByteView data, std::size_t at, Sightings& found);

void note_unreadable(ByteView data, std::size_t at, Sightings& found) {
  found.loose.push_back({ImageKind::unknown, {data.subspan(at, 0)}});
}

std::optional<std::size_t> examine_fatbin(ByteView data, std::size_t at, Sightings& found) {
  auto fatbin = read_fatbin(data.subspan(at));
  if (!fatbin) {
    if (has_first_entry(data.subspan(at))) note_unreadable(data, at, found);
    return std::nullopt;
  }
  return at + found.fatbins.emplace_back(std::move(*fatbin)).bytes.size();
}

std::optional<std::size_t> examine_elf(ByteView data, std::size_t at, Sightings& found) {
  if (format_of(data.subspan(at)) != Format::cubin) return at + 1;
  const auto cubin = leading_cubin(data.subspan(at));
  if (!cubin) return std::nullopt;
  found.loose.push_back({ImageKind::cubin, {*cubin, Compression::none, cubin->size()}});
  return at + cubin->size();
}

std::optional<std::size_t> examine_tile_ir(ByteView data, std::size_t at, Sightings& found) {
  if (!has_tile_ir_version(data.subspan(at))) return at + 1;
  const auto module = leading_tile_ir(data.subspan(at));
  if (!module) {
    note_unreadable(data, at, found);
    return std::nullopt;
  }
  const ByteView bytes = module->bytes;
  found.loose.push_back({ImageKind::tile_ir, {bytes, Compression::none, bytes.size()}});
  return at + bytes.size();
}

/// What a zstd frame holds, if that is device code.
std::optional<ImageKind> kind_in_frame(Format format) {
  switch (format) {
    case Format::cubin: return ImageKind::cubin;
    case Format::ptx: return ImageKind::ptx;
    case Format::tile_ir: return ImageKind::tile_ir;
    case Format::fatbin: return ImageKind::unknown;
    case Format::host_elf:
    case Format::archive:
    case Format::foreign: break;
  }
  return std::nullopt;
}

std::optional<std::size_t> examine_zstd(ByteView data, std::size_t at, Sightings& found) {
  constexpr std::size_t kEnoughToTell = 1024;
  const Bytes start = peek_zstd_frame(data.subspan(at), kEnoughToTell);
  if (start.empty()) return std::nullopt;
  const auto frame = whole_zstd_frame(data.subspan(at));
  const auto kind = kind_in_frame(format_of(start));
  if (!frame) {
    if (kind) note_unreadable(data, at, found);
    return std::nullopt;
  }
  if (kind) found.loose.push_back({*kind, *frame});
  return at + frame->stored.size();
}

/// PTX lies in data as a C string. Compilers hold fragments of it too, which define no code.
std::optional<std::size_t> examine_ptx(ByteView data, std::size_t at, Sightings& found) {
  const std::string_view rest = as_text(data.subspan(at));
  const std::string_view text = rest.substr(0, rest.find('\0'));
  const auto has = [&](std::string_view word) { return text.find(word) != text.npos; };
  if (has(".target") && (has(".entry") || has(".func")) && has("}")) {
    // An array without a NUL runs on into other data.
    const ByteView code = as_bytes(text.substr(0, text.rfind('}') + 1));
    found.loose.push_back({ImageKind::ptx, {code, Compression::none, code.size()}});
  }
  return at + text.size();
}

struct Lead {
  std::string_view signature;
  Examiner examine;
};

constexpr std::array<Lead, 5> kLeads = {{
    {kFatbinSignature, examine_fatbin},
    {ELFMAG, examine_elf},
    {"\x28\xb5\x2f\xfd", examine_zstd},
    {kTileIrSignature, examine_tile_ir},
    {".version", examine_ptx},
}};

std::size_t find(ByteView data, std::size_t from, std::string_view signature) {
  if (from >= data.size()) return data.size();
  const void* hit =
      ::memmem(data.data() + from, data.size() - from, signature.data(), signature.size());
  return hit == nullptr ? data.size() : static_cast<const std::uint8_t*>(hit) - data.data();
}

}  // namespace

Status scan(ByteView data, Sightings& found) {
  std::array<std::size_t, kLeads.size()> next{};
  for (std::size_t i = 0; i < next.size(); ++i) next[i] = find(data, 0, kLeads[i].signature);
  std::uint64_t false_leads = 0;
  while (true) {
    const auto nearest = std::ranges::min_element(next) - next.begin();
    const std::size_t at = next[nearest];
    if (at == data.size()) return {};
    const auto resume = kLeads[nearest].examine(data, at, found);
    if (!resume && ++false_leads > kMaxFalseLeads) {
      return over_limit("places that only look like device code", kMaxFalseLeads);
    }
    if (found.fatbins.size() + found.loose.size() > kMaxImages) {
      return over_limit("images", kMaxImages);
    }
    const std::size_t from = resume.value_or(at + 1);
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (next[i] < from) next[i] = find(data, from, kLeads[i].signature);
    }
  }
}

}  // namespace ffmafix::container
