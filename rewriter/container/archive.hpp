#pragma once

#include <functional>
#include <vector>

#include "rewriter/container/rope.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::container {

inline constexpr std::string_view kArchiveMagic = "!<arch>\n";
inline constexpr std::string_view kThinArchiveMagic = "!<thin>\n";

struct Member {
  std::string_view name;
  ByteView header;
  ByteView contents;
  bool is_table = false;  ///< the archive's own index of symbols or list of long names
};

/// Reads an `ar` archive with GNU's or BSD's names. A thin one is refused: it holds no files.
Result<std::vector<Member>> read_archive(ByteView bytes);

/// The files that a thin archive stands for, each absolute or relative to the archive's folder.
Result<std::vector<std::string>> thin_archive_files(ByteView bytes);

/// A member's new contents, or nothing if it stays.
using MemberEditor = std::function<Result<std::optional<Rope>>(const Member&)>;

/// The archive after `edit`, with its index pointing at the moved members; nothing if all stay.
Result<std::optional<Rope>> edit_archive(ByteView bytes, const MemberEditor& edit);

}  // namespace ffmafix::container
