#include "rewriter/policy/kernel_patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

bool fits(const std::string& pattern, const std::string& text, int flags = 0) {
  return ::fnmatch(pattern.c_str(), text.c_str(), flags) == 0;
}

std::string without_template_arguments(const std::string& name) {
  return name.substr(0, name.find('<'));
}

/// Template arguments may be left out: all of them, or the last ones.
bool part_fits(const std::string& pattern, const std::string& part) {
  return fits(pattern, part) || fits(pattern, without_template_arguments(part)) ||
         (pattern.ends_with('>') && fits(pattern.substr(0, pattern.size() - 1) + ",*>", part));
}

/// Any scope may be left out.
bool parts_fit(const std::vector<std::string>& pattern, const std::vector<std::string>& parts) {
  if (pattern.empty() || parts.empty() || !part_fits(pattern.back(), parts.back())) return false;
  std::size_t found = 0;
  for (std::size_t i = 0; i + 1 < parts.size() && found + 1 < pattern.size(); ++i) {
    found += part_fits(pattern[found], parts[i]) ? 1 : 0;
  }
  return found + 1 == pattern.size();
}

/// A type that is not built in may be a typedef, or cu++filt's `T1`, so it fits any.
bool parameters_fit(const std::vector<std::string>& given, const std::vector<std::string>& actual) {
  const auto same = [](const std::string& a, const std::string& b) { return a.empty() || a == b; };
  return given.empty() || actual.empty() || std::ranges::equal(given, actual, same);
}

/// Takes off quotes, and what nvdisasm prints around a symbol: `.text.NAME:`.
std::string undecorated(std::string_view name) {
  constexpr std::string_view kSection = ".text.";
  if (name.size() > 2 && name.front() == name.back() && (name[0] == '"' || name[0] == '\'')) {
    name = name.substr(1, name.size() - 2);
  }
  if (name.starts_with(kSection)) name.remove_prefix(kSection.size());
  if (name.ends_with(':')) name.remove_suffix(1);
  return std::string(name);
}

}  // namespace

std::vector<std::string> split_patterns(std::string_view list) {
  if (list.starts_with(kByteOrderMark)) list.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> patterns;
  for (const std::string& line : split(join(split(list, ';'), "\n"), '\n')) {
    for (std::string& item : split_outside_brackets(line, ",")) patterns.push_back(std::move(item));
  }
  return patterns;
}

std::string join_patterns(const std::vector<std::string>& patterns) {
  // One pattern may close a bracket that another has opened.
  const std::string list = join(patterns, ",");
  return split_patterns(list) == patterns ? list : join(patterns, ";");
}

/// The ways to write one function.
class KernelPatterns::Spellings {
 public:
  explicit Spellings(const std::string& symbol)
      : symbol_(symbol), plain_symbol_(without_unit_prefix(symbol)) {
    const std::string signature = demangle(plain_symbol_);
    const std::vector<std::string> words = names_in(signature);
    printed_ = without_signature(signature);
    parsed_ = read_source_name(words.empty() ? signature : words.back());
    qualified_ = join(parsed_.parts, "::");
  }

  bool match(const Pattern& pattern) const {
    return fits(pattern.text, symbol_) || fits(pattern.text, printed_) ||
           fits(pattern.text, without_template_arguments(printed_));
  }

  bool match(const Name& name) const {
    if (fits(name.text, symbol_, FNM_CASEFOLD) || fits(name.text, plain_symbol_, FNM_CASEFOLD)) {
      return true;
    }
    return parameters_fit(name.parsed.parameters, parsed_.parameters) &&
           (parts_fit(name.parsed.parts, parsed_.parts) ||
            fits(join(name.parsed.parts, "::"), qualified_));
  }

 private:
  std::string symbol_, plain_symbol_, printed_, qualified_;
  SourceName parsed_;
};

KernelPatterns::KernelPatterns(const std::vector<std::string>& patterns) {
  for (const std::string& text : patterns) {
    std::vector<std::string> names = names_in(undecorated(text));
    // Spaces after a bracket that stays open are part of one name.
    const bool is_open = std::ranges::count(text, '<') > std::ranges::count(text, '>');
    if (names.empty() || (is_open && !text.ends_with(')'))) names = {text};
    Pattern& pattern = patterns_.emplace_back(Pattern{text});
    for (const std::string& name : names) {
      pattern.names.push_back({undecorated(name), read_source_name(undecorated(name))});
    }
  }
}

bool KernelPatterns::matches(const std::string& symbol) const {
  if (patterns_.empty()) return false;
  const Spellings spellings(symbol);
  const auto match = [&](const Name& name) { return spellings.match(name); };
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    return spellings.match(pattern) || std::ranges::any_of(pattern.names, match);
  });
}

std::vector<std::string> KernelPatterns::unmatched(const std::vector<std::string>& symbols) const {
  std::vector<Pattern> left = patterns_;
  for (std::size_t i = 0; i < symbols.size() && !left.empty(); ++i) {
    const Spellings spellings(symbols[i]);
    for (Pattern& pattern : left) {
      std::erase_if(pattern.names, [&](const Name& name) { return spellings.match(name); });
    }
    std::erase_if(left, [&](const Pattern& p) { return p.names.empty() || spellings.match(p); });
  }
  std::vector<std::string> texts;
  for (const Pattern& pattern : left) {
    for (const Name& name : pattern.names) texts.push_back(name.text);
  }
  return texts;
}

}  // namespace ffmafix
