#pragma once

#include <string_view>

#include "rewriter/support/error.hpp"

namespace ffmafix::ptx {

enum class TokenKind {
  word,         ///< a name, a register, a directive or an opcode, with its dotted parts
  number,       ///< anything that starts with a digit
  string,       ///< with its quotes
  punctuation,  ///< one character
  end,
};

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;  ///< points into the source

  bool is(char punctuation) const {
    return kind == TokenKind::punctuation && text.front() == punctuation;
  }
  bool is_directive() const { return kind == TokenKind::word && text.front() == '.'; }
};

/// Cuts PTX into tokens, passing over white space, comments, a byte order mark and final NULs.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  Result<Token> next();

  /// An error that gives the line and column of `place`, which points into the source.
  Failure error_at(std::string_view place, std::string_view what) const;

 private:
  Status skip_trivia();
  Token take(TokenKind kind, std::size_t length);
  Result<Token> take_string();

  std::string_view source_;
  std::string_view rest_;
};

/// Whether one of the dotted parts of `word` is `part`: "f32" in "fma.rn.f32".
bool has_part(std::string_view word, std::string_view part);

}  // namespace ffmafix::ptx
