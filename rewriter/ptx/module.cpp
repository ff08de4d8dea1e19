#include "rewriter/ptx/module.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/ptx/lexer.hpp"

namespace ffmafix::ptx {
namespace {

// docs/files.md states these limits.
constexpr std::size_t kMaxNesting = 1024;
constexpr std::size_t kMaxStatements = 1 << 22;

constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";

bool ends_without_semicolon(std::string_view directive) {
  constexpr std::string_view kDirectives[] = {".version", ".target", ".address_size", ".file",
                                              ".loc"};
  return std::ranges::count(kDirectives, directive) != 0;
}

bool is_value(const Token& token) {
  return token.kind != TokenKind::punctuation && token.kind != TokenKind::end;
}

class Reader {
 public:
  explicit Reader(std::string_view text) : lexer_(text), unread_(text) {}

  Result<Module> read() {
    FFMAFIX_CHECK(advance());
    if (token_.text != ".version") return expected("'.version'");
    while (token_.kind != TokenKind::end) {
      if (module_.statements.size() == kMaxStatements) {
        return lexer_.error_at(token_.text, fmt::format("over {} statements", kMaxStatements));
      }
      FFMAFIX_CHECK(statement());
    }
    if (depth_ != 0) return expected("'}'");
    if (module_.target.empty()) return expected("'.target'");
    module_.trailing = unread_;
    return std::move(module_);
  }

 private:
  Status advance() {
    previous_ = token_;
    FFMAFIX_TRY(token_, lexer_.next());
    return {};
  }

  Failure expected(std::string_view what) const {
    constexpr std::size_t kShownLength = 40;
    const std::string found = token_.kind == TokenKind::end
                                  ? "the end of the text"
                                  : fmt::format("'{}'", token_.text.substr(0, kShownLength));
    return lexer_.error_at(token_.text, fmt::format("expected {}, found {}", what, found));
  }

  /// Ends the statement that started at `start_` with the previous token.
  Status finish(StatementKind kind, std::string_view head) {
    const std::string_view leading(unread_.data(), start_.data());
    const std::string_view text(start_.data(), previous_.text.data() + previous_.text.size());
    module_.statements.push_back({kind, leading, text, head});
    unread_.remove_prefix(leading.size() + text.size());
    return {};
  }

  /// Passes a token, or a bracket with all up to its partner.
  Status skip_item() {
    std::string closers;
    do {
      const char mark = token_.kind == TokenKind::punctuation ? token_.text.front() : ' ';
      const std::size_t opening = kOpening.find(mark);
      if (opening != std::string_view::npos) {
        if (closers.size() == kMaxNesting) return too_deep();
        closers.push_back(kClosing[opening]);
      } else if (!closers.empty() && mark == closers.back()) {
        closers.pop_back();
      } else if (token_.kind == TokenKind::end || mark == ';' ||
                 kClosing.find(mark) != std::string_view::npos) {
        return expected(fmt::format("'{}'", closers.empty() ? ';' : closers.back()));
      }
      FFMAFIX_CHECK(advance());
    } while (!closers.empty());
    return {};
  }

  Failure too_deep() const {
    return lexer_.error_at(token_.text, fmt::format("nested over {} deep", kMaxNesting));
  }

  Status statement() {
    start_ = token_.text;
    if (token_.is_directive()) {
      if (ends_without_semicolon(token_.text)) return short_directive();
      return token_.text == ".section" ? section() : declaration();
    }
    if (depth_ == 0) return expected("a directive");
    return token_.is('{') || token_.is('}') ? brace() : label_or_instruction();
  }

  /// Such as `.loc 1 9 3, function_name $L__info_string0, inlined_at 1 20 5`. Line ends mean
  /// nothing in PTX, so only the operands' shape says where the next statement starts.
  Status short_directive() {
    const std::string_view name = token_.text;
    FFMAFIX_CHECK(advance());
    if (!is_value(token_) || token_.is_directive()) return expected("an operand");
    if (name == ".target") module_.target = token_.text;
    while (true) {
      const bool wants_word =
          previous_.text == name || previous_.is(',') || previous_.text == "function_name";
      const bool goes_on = token_.kind == TokenKind::word
                               ? wants_word
                               : is_value(token_) || token_.is(',') || token_.is('+');
      if (!goes_on) return finish(StatementKind::directive, name);
      FFMAFIX_CHECK(advance());
    }
  }

  /// Debug information: `.section NAME { data }`.
  Status section() {
    FFMAFIX_CHECK(advance());
    if (token_.kind != TokenKind::word) return expected("a section's name");
    FFMAFIX_CHECK(advance());
    if (!token_.is('{')) return expected("'{'");
    FFMAFIX_CHECK(skip_item());
    return finish(StatementKind::directive, start_);
  }

  Status declaration() {
    while (token_.is_directive()) {
      const bool is_kernel = has_part(token_.text, "entry");
      if (is_kernel || has_part(token_.text, "func")) return function_header(is_kernel);
      FFMAFIX_CHECK(advance());
    }
    for (bool initialiser = false; !token_.is(';');) {
      initialiser = initialiser || token_.is('=');
      // Only `.callprototype` has a name before more words, and it is the placeholder `_`.
      const bool named = previous_.kind == TokenKind::word && !previous_.is_directive();
      const bool complete = (named && previous_.text != "_") || previous_.is(']') ||
                            previous_.is('}') || (previous_.is('>') && !initialiser);
      if ((complete && is_value(token_)) || (token_.is('{') && !initialiser))
        return expected("';'");
      FFMAFIX_CHECK(skip_item());
    }
    FFMAFIX_CHECK(advance());
    return finish(StatementKind::directive, start_);
  }

  Status function_header(bool is_kernel) {
    while (token_.is_directive() || token_.is('(')) FFMAFIX_CHECK(skip_item());
    if (token_.kind != TokenKind::word) return expected("a function's name");
    const std::string_view name = token_.text;
    while (!token_.is('{') && !token_.is(';')) {
      if (token_.kind == TokenKind::end) return expected("'{' or ';'");
      const bool is_pragma = token_.text == ".pragma";
      while (is_pragma && !token_.is(';')) FFMAFIX_CHECK(skip_item());
      FFMAFIX_CHECK(is_pragma ? advance() : skip_item());
    }
    if (token_.is(';')) {
      FFMAFIX_CHECK(advance());
      return finish(StatementKind::directive, start_);
    }
    if (depth_ != 0) return expected("';'");
    module_.functions.push_back({name, is_kernel, module_.statements.size()});
    FFMAFIX_CHECK(finish(StatementKind::function_header, name));
    start_ = token_.text;
    return brace();
  }

  Status brace() {
    const bool opens = token_.is('{');
    if (opens && depth_ == kMaxNesting) return too_deep();
    depth_ = opens ? depth_ + 1 : depth_ - 1;
    if (depth_ == 0) module_.functions.back().last = module_.statements.size();
    FFMAFIX_CHECK(advance());
    return finish(opens ? StatementKind::open_block : StatementKind::close_block, start_);
  }

  Status guard() {
    FFMAFIX_CHECK(advance());
    if (token_.is('!')) FFMAFIX_CHECK(advance());
    if (token_.kind != TokenKind::word) return expected("a predicate");
    return advance();
  }

  Status label_or_instruction() {
    const bool guarded = token_.is('@');
    if (guarded) FFMAFIX_CHECK(guard());
    if (token_.kind != TokenKind::word) return expected("an instruction");
    const std::string_view head = token_.text;
    FFMAFIX_CHECK(advance());
    if (!guarded && token_.is(':')) {
      FFMAFIX_CHECK(advance());
      return finish(StatementKind::label, head);
    }
    // Modifiers may stand apart from their opcode.
    while (token_.is_directive()) FFMAFIX_CHECK(advance());
    const std::string_view opcode(head.data(), previous_.text.data() + previous_.text.size());
    FFMAFIX_CHECK(operands());
    return finish(StatementKind::instruction, opcode);
  }

  Status operands() {
    bool after_operand = false;
    while (!token_.is(';')) {
      // `%` may also be the operator, and a dot starts a selector such as `.x`.
      const bool starts_operand = is_value(token_) && token_.text != "%" && !token_.is_directive();
      if (after_operand && (starts_operand || token_.is('@'))) return expected("',' or ';'");
      after_operand = starts_operand || token_.is('[') || token_.is('{');
      FFMAFIX_CHECK(skip_item());
    }
    return advance();
  }

  Lexer lexer_;
  Token token_, previous_;
  std::string_view start_;   ///< the first token of the current statement
  std::string_view unread_;  ///< what follows the last finished statement
  std::size_t depth_ = 0;
  Module module_;
};

}  // namespace

Result<Module> read(std::string_view text) { return Reader(text).read(); }

std::string write(const Module& module) {
  std::string text;
  for (const Statement& statement : module.statements) {
    text.append(statement.leading).append(statement.text);
  }
  return text.append(module.trailing);
}

}  // namespace ffmafix::ptx
