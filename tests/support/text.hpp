#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "rewriter/support/text.hpp"

namespace ffmafix::test {

/// The non-empty parts of `text` between any of the `separators`.
inline std::vector<std::string> words_of(std::string_view text,
                                         std::string_view separators = " \t\r\n") {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

/// What stands between the first `opening` and the next `closing`; empty if there is no `opening`.
inline std::string_view between(std::string_view text, std::string_view opening,
                                std::string_view closing) {
  const std::size_t start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  return text.substr(0, text.find(closing));
}

inline std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

}  // namespace ffmafix::test
