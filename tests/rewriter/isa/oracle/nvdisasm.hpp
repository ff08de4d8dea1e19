#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/registers.hpp"
#include "rewriter/isa/word.hpp"
#include "tests/support/toolkit.hpp"

namespace ffmafix::isa {

struct Line {
  Word word = 0;
  std::int64_t offset = 0;
  std::string text;  ///< with single spaces
};

/// nvdisasm's text for those of `words` that are legal and have no invalid field.
std::vector<Line> nvdisasm_lines(const test::Toolkit& toolkit, Arch arch, std::vector<Word> words);

struct Marks {
  RegisterSet reads, writes;
};

/// What `nvdisasm -plr` marks for each of `words`, which must be legal and fall through.
std::vector<Marks> nvdisasm_marks(const test::Toolkit& toolkit, Arch arch,
                                  const std::vector<Word>& words);

}  // namespace ffmafix::isa
