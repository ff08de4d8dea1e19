#pragma once

#include "rewriter/isa/word.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix::isa {

/// How many instructions of a code section match.
inline unsigned count_words(ByteView code, bool (*matches)(Word)) {
  unsigned count = 0;
  for (std::size_t at = 0; const auto word = load<Word>(code, at); at += kWordBytes)
    count += matches(*word) ? 1 : 0;
  return count;
}

}  // namespace ffmafix::isa
