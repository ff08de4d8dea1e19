#pragma once

#include <string_view>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/word.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::isa {

/// The inverse of `print`, for the word at `offset`; a branch target is an offset in the section.
/// The text may begin with control bits as `print_control` writes them. Without any, the word
/// stalls for one cycle, does not yield and has no scoreboard.
Result<Word> parse(Arch arch, std::string_view text, std::int64_t offset = 0);

/// Instructions from offset 0 on, each ended by `;`.
Result<std::vector<Word>> assemble(Arch arch, std::string_view text);

}  // namespace ffmafix::isa
