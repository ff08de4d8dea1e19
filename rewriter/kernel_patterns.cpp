#include "rewriter/kernel_patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

bool fits(const std::string& pattern, const std::string& text, int flags = 0) {
  return ::fnmatch(pattern.c_str(), text.c_str(), flags) == 0;
}

std::string without_template_arguments(const std::string& name) {
  return name.substr(0, name.find('<'));
}

/// `void ns::scale<2>(float*)` gives `ns::scale<2>`.
std::string without_signature(std::string name) {
  if (name.starts_with("void ")) name.erase(0, std::size("void"));
  int depth = 0;
  while (name.ends_with(')') || (depth > 0 && !name.empty())) {
    depth += int(name.back() == ')') - int(name.back() == '(');
    name.pop_back();
    if (depth == 0) break;
  }
  return name;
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
struct KernelPatterns::Spellings {
  explicit Spellings(const std::string& symbol)
      : symbols{symbol, std::string(without_unit_prefix(symbol))} {
    const std::string signature = demangle(symbols[1]);
    const std::vector<std::string> words = names_in(signature);
    parsed = read_source_name(words.empty() ? signature : words.back());
    qualified = join(parsed.parts, "::");
    printed = {without_signature(signature),
               without_template_arguments(without_signature(signature))};
  }

  std::array<std::string, 2> symbols, printed;
  SourceName parsed;
  std::string qualified;
};

KernelPatterns::KernelPatterns(const std::vector<std::string>& patterns) : patterns_(patterns) {
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    std::vector<std::string> names = names_in(undecorated(patterns[i]));
    // Spaces after a bracket that stays open are part of one name.
    const bool is_open =
        std::ranges::count(patterns[i], '<') > std::ranges::count(patterns[i], '>');
    if (names.empty() || (is_open && !patterns[i].ends_with(')'))) names = {patterns[i]};
    for (const std::string& name : names) {
      names_.push_back({undecorated(name), read_source_name(undecorated(name)), i});
    }
  }
}

bool KernelPatterns::matches(const Name& name, const Spellings& function) const {
  const std::string& pattern = patterns_[name.pattern];
  const auto as_symbol = [&](const std::string& symbol) {
    return fits(pattern, symbol) || fits(name.text, symbol, FNM_CASEFOLD);
  };
  const auto as_printed = [&](const std::string& text) { return fits(pattern, text); };
  if (std::ranges::any_of(function.symbols, as_symbol)) return true;
  if (std::ranges::any_of(function.printed, as_printed)) return true;
  return parameters_fit(name.parsed.parameters, function.parsed.parameters) &&
         (parts_fit(name.parsed.parts, function.parsed.parts) ||
          fits(join(name.parsed.parts, "::"), function.qualified));
}

bool KernelPatterns::matches(const std::string& symbol) const {
  if (names_.empty()) return false;
  const Spellings function(symbol);
  return std::ranges::any_of(names_, [&](const Name& name) { return matches(name, function); });
}

std::vector<std::string> KernelPatterns::unmatched(const std::vector<std::string>& symbols) const {
  std::vector<Name> left = names_;
  for (std::size_t i = 0; i < symbols.size() && !left.empty(); ++i) {
    const Spellings function(symbols[i]);
    std::erase_if(left, [&](const Name& name) { return matches(name, function); });
  }
  std::vector<std::string> texts;
  texts.reserve(left.size());
  for (const Name& name : left) texts.push_back(name.text);
  return texts;
}

}  // namespace ffmafix
