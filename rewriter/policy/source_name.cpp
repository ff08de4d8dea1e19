#include "rewriter/policy/source_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <memory>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

using Tokens = std::vector<std::string>;

/// As c++filt, cu++filt, GCC and Nsight Compute print it.
constexpr std::string_view kAnonymousScopes[] = {
    "(anonymous namespace)::", "<unnamed>::", "{anonymous}::", "unnamed>::"};

constexpr std::string_view kBuiltInTypes[] = {"void", "bool",     "char",  "short", "int",
                                              "long", "unsigned", "float", "double"};
constexpr std::string_view kSpecifiers[] = {"const",  "volatile", "signed",     "static",
                                            "extern", "\"c\"",    "__global__", "__device__"};

struct Synonym {
  std::string_view spelling, meaning;
};
constexpr Synonym kSynonyms[] = {{"true", "1"},
                                 {"false", "0"},
                                 {"__half", "half"},
                                 {"__half2", "half2"},
                                 {"__nv_bfloat16", "nv_bfloat16"},
                                 {"__nv_bfloat162", "nv_bfloat162"},
                                 {"int8_t", "char"},
                                 {"int16_t", "short"},
                                 {"int32_t", "int"},
                                 {"int64_t", "long"},
                                 {"uint8_t", "unsignedchar"},
                                 {"uint16_t", "unsignedshort"},
                                 {"uint32_t", "unsigned"},
                                 {"uint64_t", "unsignedlong"},
                                 {"size_t", "unsignedlong"}};

template <class List>
bool is_among(const List& list, std::string_view word) {
  return std::ranges::count(list, word) != 0;
}

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }
bool is_number(std::string_view token) {
  return !token.empty() && token[0] >= '0' && token[0] <= '9';
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  return lower;
}

/// In lower case, and with a plain name for each anonymous namespace.
std::string simplified(std::string_view original) {
  const std::string lower = in_lower_case(original);
  std::string text;
  for (std::string_view rest = lower; !rest.empty();) {
    const auto* scope = std::ranges::find_if(
        kAnonymousScopes, [&](std::string_view spelling) { return rest.starts_with(spelling); });
    const bool is_scope = scope != std::end(kAnonymousScopes);
    text += is_scope ? "__anonymous::" : rest.substr(0, 1);
    rest.remove_prefix(is_scope ? scope->size() : 1);
  }
  return text;
}

/// For each position, that of the bracket that closes one opened there, else the position itself.
std::vector<std::size_t> group_ends(std::string_view text) {
  constexpr std::string_view kOpening = "<([{", kClosing = ">)]}";
  std::vector<std::size_t> ends(text.size()), open;
  for (std::size_t i = 0; i < text.size(); ++i) {
    ends[i] = i;
    if (kOpening.find(text[i]) != std::string_view::npos) open.push_back(i);
    const std::size_t kind = kClosing.find(text[i]);
    if (kind == std::string_view::npos) continue;
    // A `<` that is still open inside other brackets was an operator.
    while (text[i] != '>' && !open.empty() && text[open.back()] == '<') open.pop_back();
    if (open.empty() || text[open.back()] != kOpening[kind]) continue;
    ends[open.back()] = i;
    open.pop_back();
  }
  return ends;
}

Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  while (!(text = trim(text)).empty()) {
    std::size_t length = std::ranges::find_if_not(text, is_name_character) - text.begin();
    if (length == 0) length = text.starts_with("::") ? 2 : 1;
    tokens.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return tokens;
}

/// Leaves out what may be written or not: scopes, `const`, the `int` of `unsigned int`, and the
/// cast or the suffix that gives a number its type.
Tokens essential_tokens(std::string_view text) {
  Tokens tokens = tokens_of(text), kept;
  const std::size_t count = tokens.size();
  tokens.resize(count + 2, " ");
  for (std::size_t i = 0; i < count; ++i) {
    const std::string &token = tokens[i], &next = tokens[i + 1];
    const std::string last = kept.empty() ? "" : kept.back();
    if (is_name_character(token[0]) && next == "::" && is_name_character(tokens[i + 2][0])) {
      ++i;
    } else if (token == ")" && (is_number(next) || next == "-")) {
      while (!kept.empty() && kept.back() != "(") kept.pop_back();
      if (!kept.empty()) kept.pop_back();
    } else if (is_number(token)) {
      kept.push_back(token.substr(0, token.find_last_not_of("ul") + 1));
    } else if (!is_among(kSpecifiers, token) &&
               (token != "int" || (last != "unsigned" && last != "long" && last != "short"))) {
      kept.push_back(token);
    }
  }
  return kept;
}

std::string read_part(std::string_view text) {
  const std::size_t arguments = std::min(text.find('<'), text.size());
  std::string part(trim(text.substr(0, arguments)));
  for (const std::string& token : essential_tokens(text.substr(arguments))) {
    const auto* synonym = std::ranges::find(kSynonyms, token, &Synonym::spelling);
    part += synonym == std::end(kSynonyms) ? std::string_view(token) : synonym->meaning;
  }
  return part;
}

std::string read_parameter(std::string_view text) {
  if (text.find_first_of("<([") != std::string_view::npos) return "";
  Tokens tokens = essential_tokens(text);
  std::erase_if(tokens, [](const auto& t) { return t != "*" && !is_among(kBuiltInTypes, t); });
  std::ranges::sort(tokens);
  return tokens.empty() || tokens.back() == "*" ? "" : join(tokens, " ");
}

std::vector<std::string> read_parameters(std::string_view list) {
  std::vector<std::string> parameters = split_outside_brackets(list, ",");
  const bool open_ended = is_among(parameters, "*") || is_among(parameters, "...");
  if (open_ended || is_among(parameters, "void")) return {};
  for (std::string& parameter : parameters) parameter = read_parameter(parameter);
  return parameters;
}

}  // namespace

SourceName read_source_name(std::string_view original) {
  std::string text = simplified(trim(original));
  SourceName name;
  const std::vector<std::size_t> ends = group_ends(text);
  for (std::size_t i = 0; i < text.size(); i = ends[i] + 1) {
    if (text[i] != '(' || i == 0 || ends[i] == i || ends[i] + 1 != text.size()) continue;
    name.parameters = read_parameters(std::string_view(text).substr(i + 1, ends[i] - i - 1));
    text.resize(i);
  }
  for (const std::string& part : split_outside_brackets(text, ":")) {
    name.parts.push_back(read_part(part));
  }
  return name;
}

std::vector<std::string> names_in(std::string_view text) {
  std::vector<std::string> names;
  for (std::string& word : split_outside_brackets(text, " \t")) {
    const std::string plain = simplified(word);
    if (is_among(kBuiltInTypes, plain) || is_among(kSpecifiers, plain)) continue;
    // The end of std::enable_if<...>::type.
    if (plain.ends_with(">::type")) continue;
    if (!names.empty() && (plain[0] == '<' || plain[0] == '(') && !names.back().ends_with(')')) {
      names.back() += word;
    } else {
      names.push_back(std::move(word));
    }
  }
  return names;
}

std::vector<std::string> split_outside_brackets(std::string_view text,
                                                std::string_view separators) {
  const std::vector<std::size_t> ends = group_ends(text);
  std::vector<std::string> parts;
  for (std::size_t start = 0, i = 0; i <= text.size(); i = i < text.size() ? ends[i] + 1 : i + 1) {
    if (i < text.size() && separators.find(text[i]) == std::string_view::npos) continue;
    const std::string_view part = trim(text.substr(start, i - start));
    if (!part.empty()) parts.emplace_back(part);
    start = i + 1;
  }
  return parts;
}

std::string_view without_unit_prefix(std::string_view symbol) {
  // __nv_static_LENGTH_UNIT_SYMBOL
  constexpr std::string_view kPrefix = "__nv_static_";
  if (!symbol.starts_with(kPrefix)) return symbol;
  unsigned length = 0;
  const char* end = std::from_chars(symbol.data() + kPrefix.size(), symbol.end(), length).ptr;
  const std::size_t start = (end - symbol.data()) + std::size_t{length} + 2;
  return length != 0 && start < symbol.size() ? symbol.substr(start) : symbol;
}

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

std::string demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!mangled.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : mangled;
}

}  // namespace ffmafix
