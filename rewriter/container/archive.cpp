#include "rewriter/container/archive.hpp"

#include <ar.h>

#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/core.h>

#include "rewriter/container/limits.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::container {
namespace {

constexpr std::string_view kIndex32 = "/";
constexpr std::string_view kIndex64 = "/SYM64/";
constexpr std::string_view kLongNames = "//";
constexpr std::string_view kBsdIndex = "__.SYMDEF";
constexpr std::string_view kBsdLongName = "#1/";
constexpr std::size_t kSizeWidth = sizeof(ar_hdr::ar_size);

std::string_view field(ByteView header, std::size_t offset, std::size_t width) {
  const std::string_view text = as_text(header).substr(offset, width);
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::optional<std::uint64_t> decimal(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// Follows a long name to the list of them, or to the start of the contents.
Status resolve_name(Member& member, std::string_view long_names) {
  std::string_view& name = member.name;
  if (name.starts_with(kBsdLongName)) {
    const auto length = decimal(name.substr(kBsdLongName.size()));
    if (!length || *length > member.contents.size()) return damaged("archive", "a name is invalid");
    name = as_text(member.contents.first(std::min(*length, kMaxNameLength)));
    name = name.substr(0, name.find('\0'));
    member.contents = member.contents.subspan(*length);
  } else if (name.starts_with('/')) {
    const auto position = decimal(name.substr(1));
    if (!position || *position >= long_names.size()) return damaged("archive", "a name is invalid");
    name = long_names.substr(*position, kMaxNameLength);
    name = name.substr(0, name.find('\n'));
  }
  if (name.ends_with('/')) name.remove_suffix(1);
  member.is_table = name.starts_with(kBsdIndex);
  return {};
}

Result<Member> read_member(ByteView bytes, std::uint64_t offset, std::string_view long_names) {
  const auto header = slice(bytes, offset, sizeof(ar_hdr));
  if (!header || !as_text(*header).ends_with(ARFMAG)) {
    return damaged("archive", "a member's header is invalid");
  }
  const auto size = decimal(field(*header, offsetof(ar_hdr, ar_size), kSizeWidth));
  const auto contents = size ? slice(bytes, offset + sizeof(ar_hdr), *size) : std::nullopt;
  if (!contents) return damaged("archive", "a member lies outside it");
  Member member{field(*header, 0, sizeof(ar_hdr::ar_name)), *header, *contents};
  member.is_table = member.name == kIndex32 || member.name == kIndex64 || member.name == kLongNames;
  if (!member.is_table) FFMAFIX_CHECK(resolve_name(member, long_names));
  return member;
}

/// Where a member ends; one of odd size is followed by a byte of padding.
std::uint64_t end_of(ByteView archive, const Member& member) {
  const std::uint64_t end = offset_in(archive, member.contents) + member.contents.size();
  return std::min<std::uint64_t>(align_up(end, 2), archive.size());
}

Splice replace_member(ByteView archive, const Member& member, Rope contents) {
  const std::uint64_t start = offset_in(archive, member.header);
  Bytes header(member.header.data(), member.contents.data());
  const std::uint64_t size = header.size() - sizeof(ar_hdr) + contents.size();
  const std::string digits = fmt::format("{:<{}}", size, kSizeWidth);
  std::copy_n(digits.begin(), kSizeWidth, header.begin() + offsetof(ar_hdr, ar_size));

  Splice splice{start, end_of(archive, member) - start};
  splice.contents.append_owned(std::move(header));
  splice.contents.append_rope(std::move(contents));
  if (size % 2 != 0) splice.contents.append_view(as_bytes("\n"));
  return splice;
}

std::uint64_t load_big_endian(ByteView bytes) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

/// An index is a count, that many offsets of members, and the symbols' names.
Result<Splice> repoint_index(ByteView archive, const Member& index,
                             const std::map<std::uint64_t, std::uint64_t>& new_offsets) {
  const std::size_t width = index.name == kIndex32 ? 4 : 8;
  const std::size_t slots = index.contents.size() / width;
  const std::uint64_t count = slots == 0 ? 0 : load_big_endian(index.contents.first(width));
  if (count >= slots) return damaged("archive", "its index is invalid");
  Bytes offsets;
  for (std::uint64_t i = 1; i <= count; ++i) {
    const auto moved = new_offsets.find(load_big_endian(index.contents.subspan(i * width, width)));
    if (moved == new_offsets.end()) return damaged("archive", "its index is invalid");
    if (width == 4 && moved->second > UINT32_MAX) return over_limit("GiB for an archive", 4);
    for (std::size_t byte = width; byte-- > 0;) offsets.push_back(moved->second >> 8 * byte);
  }
  Splice splice{offset_in(archive, index.contents) + width, offsets.size()};
  splice.contents.append_owned(std::move(offsets));
  return splice;
}

}  // namespace

Result<std::vector<Member>> read_archive(ByteView bytes) {
  if (!as_text(bytes).starts_with(kArchiveMagic)) {
    return fail("this is a thin archive, which only names its members",
                "give ffmafix the files that `ar t` lists");
  }
  std::vector<Member> members;
  std::string_view long_names;
  for (std::uint64_t offset = kArchiveMagic.size(); offset < bytes.size();) {
    if (members.size() == kMaxMembers) return over_limit("archive members", kMaxMembers);
    FFMAFIX_TRY(const Member member, read_member(bytes, offset, long_names));
    if (member.is_table && member.name == kLongNames) long_names = as_text(member.contents);
    members.push_back(member);
    offset = end_of(bytes, member);
  }
  return members;
}

Result<std::vector<std::string>> thin_archive_files(ByteView bytes) {
  // Only the index comes before the list of long names, which has every member's.
  for (std::uint64_t offset = kThinArchiveMagic.size(); offset < bytes.size();) {
    FFMAFIX_TRY(const Member table, read_member(bytes, offset, {}));
    offset = end_of(bytes, table);
    if (table.name != kLongNames) continue;
    std::vector<std::string> files = split(as_text(table.contents), '\n');
    std::erase(files, "");
    for (std::string& file : files) {
      if (file.ends_with('/')) file.pop_back();
    }
    return files;
  }
  return std::vector<std::string>{};
}

Result<std::optional<Rope>> edit_archive(ByteView bytes, const MemberEditor& edit) {
  FFMAFIX_TRY(const std::vector<Member> members, read_archive(bytes));
  std::vector<Splice> splices;
  std::map<std::uint64_t, std::uint64_t> new_offsets;
  std::uint64_t shift = 0;  // modular, so that members may shrink too
  for (const Member& member : members) {
    const std::uint64_t offset = offset_in(bytes, member.header);
    new_offsets[offset] = offset + shift;
    if (member.is_table) continue;
    auto contents = edit(member);
    if (!contents) return in_file(contents.error(), member.name);
    if (!*contents) continue;
    splices.push_back(replace_member(bytes, member, std::move(**contents)));
    shift += splices.back().contents.size() - splices.back().removed;
  }
  if (splices.empty()) return std::nullopt;

  for (const Member& member : members) {
    if (!member.is_table || member.name == kLongNames) continue;
    if (member.name.starts_with(kBsdIndex)) {
      return fail("the archive has a BSD index", "pack its members again with GNU ar");
    }
    FFMAFIX_TRY(Splice index, repoint_index(bytes, member, new_offsets));
    splices.push_back(std::move(index));
  }
  return spliced(bytes, std::move(splices));
}

}  // namespace ffmafix::container
