#pragma once

#include <functional>
#include <map>

#include "rewriter/cubin/elf.hpp"
#include "rewriter/cubin/offset_map.hpp"

/// The debug tables hold a relocated address, then distances from it. These functions repair the
/// distances; the relocations are the caller's.
namespace ffmafix::cubin {

/// By position in a table: the relocated addresses that lie in rewritten code.
using AddressFields = std::map<std::uint64_t, CodeAddress>;

/// `.debug_frame`.
Status move_frames(Section& frames, const AddressFields& addresses);

/// Old position to new, for the start of each unit of a line table and each address in it.
using MovedPositions = std::map<std::uint64_t, std::uint64_t>;

/// Where a position in a line table went, from the nearest known one before it.
std::uint64_t moved_position(const MovedPositions& moved, std::uint64_t position);

/// `.debug_line` and `.nv_debug_line_sass`, whose size changes.
Result<MovedPositions> move_lines(Section& lines, const AddressFields& addresses);

/// Points each unit of `.debug_info` at its moved line program.
Status move_line_references(Section& info, const Section& abbreviations,
                            const MovedPositions& moved);

/// `.nv_debug_info_reg_sass`. `map_of` gives a rewritten function's map by its name, else null.
Status move_register_ranges(Section& ranges,
                            const std::function<const OffsetMap*(std::string_view)>& map_of);

/// The error for a table that we cannot repair.
Failure unreadable_debug_table(const Section& table);

}  // namespace ffmafix::cubin
