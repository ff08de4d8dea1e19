#include "rewriter/ptx/lexer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"

namespace ffmafix::ptx {
namespace {

constexpr std::string_view kPunctuation = "{}[]()<>,;:@!=+-*/&|^~?";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

bool is_word_character(char c) {
  return is_digit(c) || is_letter(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

/// A word goes on over `::`, as in `ld.shared::cta.f32`. A number or a target ends where a
/// directive starts, as in `.version 3.2.target sm_35.address_size 64`.
std::size_t word_length(std::string_view text) {
  const bool is_operand = is_digit(text.front()) || text.starts_with("sm_");
  std::size_t length = 0;
  while (length < text.size()) {
    if (is_operand && text[length] == '.' && length + 1 < text.size() &&
        is_letter(text[length + 1])) {
      break;
    }
    if (is_word_character(text[length])) {
      ++length;
    } else if (text.substr(length, 2) == "::") {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view source) : source_(source), rest_(source) {
  if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  while (rest_.ends_with('\0')) rest_.remove_suffix(1);
}

Result<Token> Lexer::next() {
  FFMAFIX_CHECK(skip_trivia());
  if (rest_.empty()) return take(TokenKind::end, 0);
  const char first = rest_.front();
  if (is_word_character(first)) {
    return take(is_digit(first) ? TokenKind::number : TokenKind::word, word_length(rest_));
  }
  if (first == '"') return take_string();
  if (kPunctuation.find(first) != std::string_view::npos) return take(TokenKind::punctuation, 1);
  return error_at(rest_, fmt::format("unexpected character '{}'", printable(rest_.substr(0, 1))));
}

Failure Lexer::error_at(std::string_view place, std::string_view what) const {
  std::string_view before = source_.substr(0, place.data() - source_.data());
  if (before.starts_with(kByteOrderMark)) before.remove_prefix(kByteOrderMark.size());
  const std::size_t line = 1 + std::ranges::count(before, '\n');
  const std::size_t column = 1 + before.size() - (before.rfind('\n') + 1);
  return fail(fmt::format("PTX syntax error at line {}, column {}: {}", line, column, what));
}

Status Lexer::skip_trivia() {
  while (!rest_.empty()) {
    if (is_space(rest_.front())) {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    } else if (rest_.starts_with("/*")) {
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) return error_at(rest_, "this comment never ends");
      rest_.remove_prefix(end + 2);
    } else {
      break;
    }
  }
  return {};
}

Token Lexer::take(TokenKind kind, std::size_t length) {
  const Token token{kind, rest_.substr(0, length)};
  rest_.remove_prefix(length);
  return token;
}

Result<Token> Lexer::take_string() {
  for (std::size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
    if (rest_[i] == '"') return take(TokenKind::string, i + 1);
    if (rest_[i] == '\\') ++i;
  }
  return error_at(rest_, "this string never ends");
}

bool has_part(std::string_view word, std::string_view part) {
  while (true) {
    const std::size_t dot = word.find('.');
    if (word.substr(0, dot) == part) return true;
    if (dot == std::string_view::npos) return false;
    word.remove_prefix(dot + 1);
  }
}

}  // namespace ffmafix::ptx
