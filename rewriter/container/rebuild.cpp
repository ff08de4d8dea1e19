#include "rewriter/container/rebuild.hpp"

#include <algorithm>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/container/host_writer.hpp"

namespace ffmafix::container {
namespace {

Result<Rope> rebuild_fatbins(ByteView file, const Edits& edits) {
  FFMAFIX_TRY(const std::vector<Fatbin> fatbins, read_fatbins(file));
  Rope rope;
  for (const Fatbin& fatbin : fatbins) {
    FFMAFIX_TRY(Rope written, write_fatbin(fatbin, edits));
    rope.append_rope(std::move(written));
  }
  return rope;
}

Result<Rope> rebuild_host_file(ByteView bytes, const Edits& edits) {
  FFMAFIX_TRY(const HostFile file, read_host_file(bytes));
  return write_host_file(file, edits);
}

/// Nothing if no edit lies in `file`.
Result<std::optional<Rope>> rebuild_if_edited(ByteView file, const Edits& edits) {
  const auto first = edits.lower_bound({file.data(), 0});
  // An entry without contents may stand at the very end.
  const bool edited = first != edits.end() && first->first.first <= file.data() + file.size();
  if (!edited) return std::nullopt;
  switch (format_of(file)) {
    case Format::fatbin: return rebuild_fatbins(file, edits);
    case Format::host_elf: return rebuild_host_file(file, edits);
    case Format::archive:
      return edit_archive(
          file, [&](const Member& member) { return rebuild_if_edited(member.contents, edits); });
    case Format::cubin:
    case Format::ptx:
    case Format::tile_ir:
    case Format::foreign: break;
  }
  assert(first->first.first == file.data() && first->second.contents);
  Rope rope;
  rope.append_view(first->second.contents->payload.stored);
  return rope;
}

}  // namespace

Result<Rope> rebuild(ByteView file, const Edits& edits) {
  FFMAFIX_TRY(std::optional<Rope> edited, rebuild_if_edited(file, edits));
  if (edited) return std::move(*edited);
  Rope rope;
  rope.append_view(file);
  return rope;
}

}  // namespace ffmafix::container
