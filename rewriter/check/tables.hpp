#pragma once

#include <map>

#include "rewriter/check/alignment.hpp"

namespace ffmafix::check {

/// Where the instructions of a section that changed have gone.
struct Moved {
  std::vector<Index> start, position;  ///< as in Alignment
  unsigned spill_bytes = 0;
};

using MovedSections = std::map<std::uint32_t, Moved>;

/// Establishes that the files are the same outside their code, but for what names moved code and
/// for counts that have grown. The contents of debug tables, on which no result depends, are not
/// read.
Status check_tables(const File& original, const File& rewritten, const MovedSections& moved);

}  // namespace ffmafix::check
