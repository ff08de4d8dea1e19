#include "wrapper/nvcc/words.hpp"

#include <cctype>

#include "rewriter/support/text.hpp"

namespace ffmafix::nvcc {
namespace {

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

/// Whether a backslash inside `quote` (0 for none) takes the meaning from `next`.
bool escapes(char next, char quote, Syntax syntax) {
  if (syntax == Syntax::options_file || quote == 0) return true;
  return quote == '"' && contains("$`\"\\", std::string_view(&next, 1));
}

struct Scan {
  Word word;
  bool unfinished = false;
};

Scan first_word(std::string_view text, Syntax syntax) {
  std::string value;
  char quote = 0;
  std::size_t at = 0;
  for (; at < text.size() && (quote != 0 || !is_space(text[at])); ++at) {
    const char c = text[at];
    const bool is_quote = c == '"' || (c == '\'' && syntax == Syntax::shell);
    if (c == '\\' && at + 1 < text.size() && escapes(text[at + 1], quote, syntax)) {
      value += text[++at];
    } else if (is_quote && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : '\0';
    } else {
      value += c;
    }
  }
  return {{std::string(text.substr(0, at)), value}, quote != 0};
}

}  // namespace

Words split_words(std::string_view text, Syntax syntax) {
  Words words;
  while (!text.empty()) {
    if (is_space(text.front())) {
      text.remove_prefix(1);
    } else {
      words.push_back(first_word(text, syntax).word);
      text.remove_prefix(words.back().spelling.size());
    }
  }
  return words;
}

std::string join_words(const Words& words) {
  std::vector<std::string_view> spellings;
  for (const Word& word : words) spellings.push_back(word.spelling);
  return join(spellings, " ");
}

bool ends_inside_quotes(std::string_view text) {
  const Words words = split_words(text);
  return !words.empty() && first_word(words.back().spelling, Syntax::shell).unfinished;
}

Word literal(std::string value) { return {process::quote(value), std::move(value)}; }

Word double_quoted(std::string value) {
  std::string spelling = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') spelling += '\\';
    spelling += c;
  }
  return {spelling + '"', std::move(value)};
}

Result<std::string> expand(const Word& word, const process::Environment& environment) {
  if (word.spelling.find_first_of("$`") == std::string::npos) return word.value;
  process::Command command = process::shell("printf %s " + word.spelling);
  command.environment = environment;
  FFMAFIX_TRY(process::Finished printed, process::run(command));
  if (printed.code != 0) return fail("the shell cannot read " + word.spelling);
  return std::move(printed.out);
}

}  // namespace ffmafix::nvcc
