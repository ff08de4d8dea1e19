#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rewriter/policy/source_name.hpp"

namespace ffmafix {

/// Cuts a list of patterns at semicolons, line ends, and commas outside brackets.
std::vector<std::string> split_patterns(std::string_view list);

/// The list that `split_patterns` cuts into `patterns`.
std::string join_patterns(const std::vector<std::string>& patterns);

/// Shell patterns that select kernels and functions, by the rules in docs/settings.md.
class KernelPatterns {
 public:
  explicit KernelPatterns(const std::vector<std::string>& patterns);

  bool matches(const std::string& symbol) const;

  /// The names among the patterns that match none of `symbols`.
  std::vector<std::string> unmatched(const std::vector<std::string>& symbols) const;

 private:
  struct Name {
    std::string text;
    SourceName parsed;
  };
  /// A pattern matches as it stands, or by one of the names that spaces part in it.
  struct Pattern {
    std::string text;
    std::vector<Name> names;
  };
  class Spellings;

  std::vector<Pattern> patterns_;
};

}  // namespace ffmafix
